"""The checks of a job that fits its graph."""

from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.checks import absent, labels, sentinels, splits, survey
from pipeline.checks.graph_checks import FirstLook
from pipeline.checks.survey import Survey
from pipeline.messages.findings import Finding
from pipeline.plan.infer.resolved import Inferred
from pipeline.plan.plan import Plan
from pipeline.plan.precision import Precision
from pipeline.prepare.result import Prepared
from transforms.columns.raw_column import inputs_for


@dataclass(frozen=True)
class NewGraphChecks:
    """Stops a job whose score would be dishonest, and makes the graph as wide as the rows need."""

    plan: Plan

    def before_job(self) -> Iterator[Finding]:
        yield from splits.label_in_key(self.plan)
        yield from labels.readers_of_label(self.plan)
        yield from labels.histories_of_label(self.plan)

    def first_look(self, prepared: Prepared, inferred: Inferred) -> FirstLook:
        """Decides what to look for, using train's first bucket as a uniform sample of train."""
        plan, dense, findings = self.plan, frozenset[str](), list[Finding]()
        for bucket in prepared.shuffled.get(plan.train, [])[:1]:
            train = plan.shape.each_row_once(bucket.read())
            dense = survey.dense_columns(train, plan)
            findings += labels.copies_of_label(plan, inferred.features, train)
            findings += sentinels.sentinels(train, plan)
        read_by_ops = [
            feature.column
            for feature in plan.dag.features.values()
            if feature.column and feature.needs_all_digits(is_dense=feature.column.name in dense)
        ]
        # A served model sorts a request's rows by these columns.
        read_by_ops += inputs_for(plan.columns[name] for name in plan.shape.order_columns)
        sensitive = survey.sensitive_columns(plan, read_by_ops)
        return FirstLook(sensitive, survey.unfilled_features(plan), dense, findings)

    def after_prepare(self, prepared: Prepared, surveyed: Survey) -> Iterator[Finding]:
        yield from splits.few_keys(self.plan, prepared.split_counts)
        yield from labels.unknown_classes(self.plan, prepared.split_counts)
        yield from absent.keys(self.plan, prepared.row_counts.keys, earlier={})
        yield from absent.matches(self.plan, prepared.row_counts)
        yield from surveyed.outside_domain(self.plan)

    def has_rows(self, prepared: Prepared) -> bool:
        return bool(prepared.split_counts.rows[self.plan.train])

    def precision(self, look: FirstLook, surveyed: Survey) -> Precision:
        return Precision(frozenset(surveyed.rounded), look.dense)
