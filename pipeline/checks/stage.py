"""Runs each check at its time: in the launcher, or between Prepare and Fit."""

from collections.abc import Iterator
from dataclasses import dataclass

import apache_beam as beam

from pipeline.checks import annotations, clocks, copied_files, series, splits
from pipeline.checks.graph_checks import FirstLook, GraphChecks
from pipeline.checks.new_graph import NewGraphChecks
from pipeline.checks.reused_graph import ReusedGraphChecks, fitted_files
from pipeline.checks.survey import Survey, unfilled_inputs
from pipeline.errors import DataError
from pipeline.messages.findings import Finding
from pipeline.plan import kept_ids
from pipeline.plan.context import GraphContext
from pipeline.plan.graph_sources import ReusedGraph
from pipeline.plan.infer.resolved import Inferred, Resolved
from pipeline.plan.plan import Plan
from pipeline.plan.precision import Precision
from pipeline.prepare.result import Bucket, Prepared
from pipeline.runtime import checked


@dataclass(frozen=True)
class LaunchNotes:
    """What the launcher hands to the job's checks and to the manifest.

    Attributes:
        findings: The launcher's findings, none of which stops the run.
    """

    inferred: Inferred
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class CheckResult:
    """How wide the graph must be, and the findings so far.

    Attributes:
        with_gaps: The columns of ints in which a user's function gets missing values.
    """

    precision: Precision
    findings: tuple[Finding, ...]
    with_gaps: frozenset[str] = frozenset()


class Check(beam.PTransform):
    """Turns one `Prepared` into one `CheckResult`, or stops the job with all its findings."""

    def __init__(self, context: GraphContext, notes: LaunchNotes) -> None:
        super().__init__()
        self._context, self._notes = context, notes

    def expand(self, prepared: beam.PCollection) -> beam.PCollection:
        context, notes = self._context, self._notes
        look = prepared | checked.Apply(first_look, context, notes.inferred)
        surveyed = (
            prepared
            | checked.Start()
            | checked.FlatMap(buckets_to_survey, context, look)
            | checked.Spread()
            | checked.Map(survey_bucket, context, look)
            | checked.Combine(Survey.merge)
        )
        return prepared | checked.Apply(conclude, context, notes, look, surveyed)


def before_job(context: GraphContext, resolved: Resolved) -> LaunchNotes:
    """Raises for the findings that the config and the sample show, unless they are allowed."""
    plan, checks, zones = context.plan, _graph_checks(context), resolved.sampled_zones
    findings = [
        *resolved.findings,
        *copied_files.in_input(plan.config, resolved.sources),
        *checks.before_job(),
        *fitted_files(plan, resolved),
        *(kept_ids.lost(plan, earlier) if (earlier := context.graph_source.earlier) else ()),
        *clocks.several_offsets(plan, zones, zones, is_fitted=context.graph_source.is_fitted),
    ]
    allowed = plan.config.checks.passed(findings)
    return LaunchNotes(resolved.inferred, allowed)


def first_look(prepared: Prepared, context: GraphContext, inferred: Inferred) -> FirstLook:
    """Decides what to look for in all rows."""
    return _graph_checks(context).first_look(prepared, inferred)


def buckets_to_survey(
    prepared: Prepared, context: GraphContext, look: FirstLook
) -> Iterator[Bucket]:
    """Yields the buckets of all splits, unless there is nothing to look for."""
    if look.sensitive or look.unfilled or unfilled_inputs(context.plan):
        yield from (bucket for buckets in prepared.shuffled.values() for bucket in buckets)


def survey_bucket(bucket: Bucket, context: GraphContext, look: FirstLook) -> Survey:
    """Surveys one bucket."""
    rows = context.plan.shape.each_row_once(bucket.read())
    return Survey.of(rows, context.plan, look.sensitive, look.unfilled)


def conclude(
    prepared: Prepared, context: GraphContext, notes: LaunchNotes, look: FirstLook, surveyed: Survey
) -> CheckResult:
    """Raises for all findings that the config does not allow, and if there are no rows."""
    plan, checks, rows = context.plan, _graph_checks(context), prepared.split_counts.rows.copy()
    rows.update(context.destination.earlier_rows)
    zones, is_fitted = prepared.row_counts.zones, context.graph_source.is_fitted
    findings = [
        *plan.config.checks.too_few(prepared.split_counts.rows.total()),
        *splits.shared_rows(plan, prepared.also_in_train, rows),
        *splits.shared_keys(plan, prepared.shared_keys, rows),
        *checks.after_prepare(prepared, surveyed),
        *annotations.findings(plan, prepared),
        *series.findings(plan, prepared.row_counts),
        *look.findings,
        *clocks.several_offsets(plan, zones, notes.inferred.zones, is_fitted=is_fitted),
    ]
    already_reported = {(finding.code, finding.columns) for finding in notes.findings}
    new = (
        finding for finding in findings if (finding.code, finding.columns) not in already_reported
    )
    allowed = plan.config.checks.passed([*prepared.row_counts.findings, *new])
    if not checks.has_rows(prepared):
        raise _no_rows(prepared, plan)
    if plan.config.sample and plan.train not in prepared.to_write and is_fitted:
        raise DataError(f"`sample` keeps no row of {plan.train!r}. Raise its `keep`.")
    precision = checks.precision(look, surveyed)
    return CheckResult(precision, (*notes.findings, *allowed), frozenset(surveyed.with_gaps))


def _graph_checks(context: GraphContext) -> GraphChecks:
    source = context.graph_source
    if isinstance(source, ReusedGraph):
        return ReusedGraphChecks(context.plan, source.base, context.destination)
    return NewGraphChecks(context.plan)


def _no_rows(prepared: Prepared, plan: Plan) -> DataError:
    rows, counts = prepared.row_counts, prepared.split_counts
    totals = f"{rows.read:,} read, {rows.rejected:,} rejected, {rows.filtered:,} filtered"
    if plan.config.scores:
        steps = plan.prepare.steps
        needs_horizon = steps and steps.labels and not steps.added_steps
        hint = (
            " A forecast needs its `known` columns in rows after the last label."
            if needs_horizon
            else ""
        )
        return DataError(f"No row is left to score ({totals}).{hint}")
    split_sizes = "".join(f", {count:,} in {name}" for name, count in sorted(counts.rows.items()))
    shape = f" `{plan.config.shape_key}`," if plan.config.shape_key else ""
    return DataError(
        f"The split {plan.train!r} has no rows ({totals}{split_sizes}). Check the input,{shape}"
        " `filters` and `split`. `split.train` names the split to fit on."
    )
