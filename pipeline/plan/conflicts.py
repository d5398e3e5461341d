"""Refuses a config whose sections are each valid, but conflict with one another."""

from collections.abc import Sequence

from pipeline.config import sample
from pipeline.errors import ConfigError
from pipeline.plan.bound_config import BoundConfig
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.plan.row_rules import features_requiring_values
from transforms.columns.raw_column import RawColumn


def check(plan: BoundConfig, rows: PreparePlan) -> None:
    """Raises a ConfigError for the first conflict."""
    _check_histories(plan, rows)
    _check_label_keys(plan, rows)
    _check_pieces(plan)
    _check_rules(plan, rows)


def _check_histories(plan: BoundConfig, prepare: PreparePlan) -> None:
    """Refuses a rule that depends on a history.

    Rows are filtered and assigned to splits before their histories are known.
    """
    feature_of = {column.name: feature.name for column, feature in features_requiring_values(plan)}
    context = [plan.columns[name] for name in plan.shape.context_columns]
    context += filter(None, [prepare.sampled_rows])
    for column in [*prepare.rule_columns, *plan.conditions, *context]:
        for name in sorted(column.lineage & plan.config.history.keys()):
            if column.name in feature_of and column.name not in plan.label_columns:
                raise ConfigError(
                    f"features.{feature_of[column.name]}: it depends on the history {name!r}, and"
                    " cannot store a missing value. Give it a `fill`."
                )
            raise ConfigError(
                f"history.{name}: it is made of the rows that are kept, so only features can"
                " depend on it, and no filter, sample, label, weight, key, split or other history."
            )


def _check_label_keys(plan: BoundConfig, prepare: PreparePlan) -> None:
    """Refuses a feature of a joined or history column whose key depends on the label.

    Such a column reveals the label, and no serving request could have it.
    """
    if plan.config.shape.serves_label_column:
        return
    keys_by_column: dict[str, Sequence[RawColumn]] = {}
    for table in plan.side_tables:
        keys_by_column |= dict.fromkeys(table.join.added, table.ours.columns)
    for timeline in prepare.timelines:
        keys_by_column |= dict.fromkeys(timeline.histories, (*timeline.key, timeline.time))
    leaking: set[str] = set()
    for name, keys in keys_by_column.items():
        if any(key.lineage & (plan.label_columns | leaking) for key in keys):
            leaking.add(name)
    for column in plan.model_columns:
        for name in sorted(column.lineage & leaking):
            raise ConfigError(
                f"{name!r} is found by the label, so a feature of it would reveal the label."
                " Leave it out of `features`, or list it under `drop`."
            )


def _check_pieces(plan: BoundConfig) -> None:
    names = [feature.name for feature in plan.dag.prepared if feature.makes_pieces]
    if len(names) > 1:
        raise ConfigError(f"features.{names[1]}: only one feature can have `pieces`.")
    if names and plan.config.shape_key:
        raise ConfigError(
            f"features.{names[0]}: `pieces` makes several records of a row, so it cannot go"
            f" with `{plan.config.shape_key}`."
        )


def _check_rules(plan: BoundConfig, prepare: PreparePlan) -> None:
    config = plan.config
    if config.sample and not config.weight and sample.WEIGHT in {*plan.columns, *plan.dag.features}:
        raise ConfigError(
            f"sample: it stores its weight as {sample.WEIGHT!r}, which is taken. If that column is"
            " a weight already, name it as `weight`."
        )
    if prepare.draws_folds and plan.config.shape.shares_rows:
        raise ConfigError(
            f"features.{plan.dag.supervised[0].name}: its values for train are out-of-fold, and"
            f" `{plan.config.shape_key}` puts a row into records of several folds."
        )
    try:
        plan.config.split.check(prepare.split_column, prepare.split_values)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    for rule in plan.config.column_filters:
        prepare.values(rule.column, rule.operands)
        if rule.measures_text and not all(plan.columns[name].type.is_text for name in rule.columns):
            raise ConfigError(
                f"filters: only a string has a length, and {rule.column!r} is not one."
            )
