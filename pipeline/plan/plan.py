"""The plan: all that a job computes, checked as a whole."""

import functools
from dataclasses import dataclass

from pipeline.config.model import Config
from pipeline.config.uses import Role
from pipeline.plan import column_checks, conflicts, expressions, row_rules, timelines
from pipeline.plan.bound_config import BoundConfig
from pipeline.plan.features import BoundLabel, dag_of
from pipeline.plan.joins import side_tables
from pipeline.plan.precision import Precision, with_wide
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.runtime.packed import PickledOnce
from transforms.columns.spelling import Column


@dataclass(frozen=True)
class Plan(BoundConfig, PickledOnce):
    """A bound config whose sections have been checked against one another."""

    @classmethod
    def of(cls, config: Config, precision: Precision | None = None) -> "Plan":
        """Returns the plan of a config that has every column's type, or raises a ConfigError.

        Args:
            precision: The precision of the saved graph. Until the rows have decided it, every
                column that SQL reads is wide.
        """
        column_checks.check_types(config)
        if precision:
            config = with_wide(config, precision.wide)
            columns = expressions.all_columns(config, precision.dense)
        else:
            columns = expressions.all_columns(
                with_wide(config, set(config.columns_for(Role.EXPRESSION)))
            )
        spellings = {name: column.under(config.input) for name, column in config.columns.items()}
        column_checks.check_uses(config, columns)
        dag = dag_of(config, columns)
        labels = [BoundLabel.of(name, dag, columns) for name in config.targets.labels]
        conditions, tables = expressions.conditions(config, columns), side_tables(config, columns)
        columns |= {column.name: column for feature in dag.prepared for column in feature.prepared}
        plan = cls(config, spellings, columns, conditions, dag, labels, tables)
        conflicts.check(plan, plan.prepare)
        return plan

    def with_precision(self, precision: Precision) -> "Plan":
        """Returns the plan of the saved graph, once the rows have shown how wide it must be."""
        if precision == Precision() and not self.config.columns_for(Role.EXPRESSION):
            return self
        if precision not in self._by_precision:
            self._by_precision[precision] = Plan.of(self.config, precision)
        return self._by_precision[precision]

    @functools.cached_property
    def _by_precision(self) -> dict[Precision, "Plan"]:
        return {}

    @functools.cached_property
    def prepare(self) -> PreparePlan:
        """The part of the plan that the stage Prepare gets."""
        return row_rules.prepare_plan_of(self)

    @property
    def added_spellings(self) -> dict[str, Column]:
        """How a caller spells the columns of side tables, histories and tokenizers."""
        joined = self.prepare.joined_spellings
        histories = {
            name: timelines.history_spelling(name, history, self.columns, self.spellings | joined)
            for name, history in self.config.history.items()
        }
        token_ids = Column(type="int", shape=(None,))
        return joined | histories | dict.fromkeys(sorted(self.tokenized_columns), token_ids)
