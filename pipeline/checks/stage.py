"""When each check is made: by the launcher, or between Prepare and Fit."""

from collections.abc import Iterator
from dataclasses import dataclass

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from pipeline.checks import clocks, copied_files, earlier_output, labels, splits, survey
from pipeline.checks.survey import Survey
from pipeline.context import Context
from pipeline.errors import DataError
from pipeline.findings import Finding
from pipeline.output.publishing import swap
from pipeline.planning.inference.resolved import Resolved
from pipeline.planning.plan import Plan
from pipeline.planning.precision import Precision
from pipeline.prepare.result import Bucket, Prepared
from pipeline.runtime import exactly_once as once


@dataclass(frozen=True)
class Checked:
    """How wide the graph must be, and the findings that the config allows."""

    precision: Precision
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class FirstLook:
    """What train's first bucket shows, which is a uniform sample of it.

    Attributes:
        sensitive: The columns whose every digit matters.
    """

    dense: frozenset[str]
    sensitive: list[str]
    findings: list[Finding]


class Check(beam.PTransform):
    """Turns one `Prepared` into one `Checked`, or stops the job with all its findings."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def expand(self, prepared: beam.PCollection) -> beam.PCollection:
        context = self._context
        look = AsSingleton(prepared | once.Apply(first_look, context))
        surveyed = (
            prepared
            | once.Start()
            | once.FlatMap(buckets_to_survey, context, look)
            | once.Spread()
            | once.Map(survey_bucket, context, look)
            | once.Combine(Survey.merge)
        )
        return prepared | once.Apply(checked, context, look, AsSingleton(surveyed))


def before_job(plan: Plan, resolved: Resolved, *, is_append: bool = False) -> tuple[Finding, ...]:
    """Raises for what the config and the sample show. Returns the findings that are allowed."""
    earlier_output.check_hashes(plan, is_append=is_append)
    zones = resolved.sampled_zones
    findings = [
        *resolved.findings,
        *copied_files.in_input(plan.config, resolved.sources),
        *splits.label_in_key(plan),
        *labels.readers_of_label(plan),
        *clocks.several_offsets(plan, zones, zones),
    ]
    return plan.config.checks.passed(findings)


def first_look(prepared: Prepared, context: Context) -> FirstLook:
    """Finds the dense columns, and the inferred features that equal a label."""
    plan, buckets = context.plan, prepared.shuffled.get(context.plan.train)
    if plan.config.transform_from or not buckets:
        return FirstLook(frozenset(), survey.sensitive_columns(plan, frozenset()), [])
    train = plan.config.shape.each_row_once(buckets[0].read())
    dense = survey.dense_columns(train, plan)
    copies = list(labels.copies_of_label(plan, context.inferred.features, train))
    return FirstLook(dense, survey.sensitive_columns(plan, dense), copies)


def buckets_to_survey(prepared: Prepared, context: Context, look: FirstLook) -> Iterator[Bucket]:
    """Yields the buckets of all splits, unless there is nothing to look for."""
    if look.sensitive or survey.unfilled_features(context.plan):
        yield from (bucket for buckets in prepared.shuffled.values() for bucket in buckets)


def survey_bucket(bucket: Bucket, context: Context, look: FirstLook) -> Survey:
    """Surveys one bucket."""
    rows = context.plan.config.shape.each_row_once(bucket.read())
    return Survey.of(rows, context.plan, look.sensitive)


def checked(prepared: Prepared, context: Context, look: FirstLook, surveyed: Survey) -> Checked:
    """Raises for all findings that the config does not allow, and if there is nothing to fit on."""
    plan, counts, is_append = context.plan, prepared.split_counts, bool(context.staging.append)
    earlier_output.check_hashes(plan, prepared.row_counts.key_kinds, is_append=is_append)
    rows = counts.rows.copy()
    if is_append:
        earlier = swap.appended_to(context.staging).splits
        rows.update({name: split.rows for name, split in earlier.items()})
    known = {(finding.code, finding.columns) for finding in context.findings}
    findings = [
        *splits.few_keys(plan, counts),
        *splits.shared_rows(plan, prepared.also_in_train, rows),
        *splits.shared_keys(plan, prepared.shared_keys, rows),
        *labels.unknown_classes(plan, counts),
        *look.findings,
        *clocks.several_offsets(plan, prepared.row_counts.zones, context.inferred.zones),
        *surveyed.findings(plan),
    ]
    allowed = plan.config.checks.passed(
        finding for finding in findings if (finding.code, finding.columns) not in known
    )
    if not is_append:
        _check_not_empty(prepared, plan)
    wide = frozenset(() if plan.config.transform_from else surveyed.rounded)
    return Checked(Precision(wide, look.dense), (*context.findings, *allowed))


def _check_not_empty(prepared: Prepared, plan: Plan) -> None:
    rows, counts = prepared.row_counts, prepared.split_counts
    if counts.rows.total() if plan.config.transform_from else counts.rows[plan.train]:
        return
    fates = f"{rows.read:,} read, {rows.rejected:,} rejected, {rows.filtered:,} filtered"
    others = "".join(f", {count:,} in {name}" for name, count in sorted(counts.rows.items()))
    shape = f" `{plan.config.shape_key}`," if plan.config.shape_key else ""
    raise DataError(
        f"The split {plan.train!r} has no rows ({fates}{others}). Check the input,{shape}"
        " `filters` and `split`. `split.train` names the split to fit on."
    )
