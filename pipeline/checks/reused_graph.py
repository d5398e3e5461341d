"""The checks of a job that applies the graph of an earlier output."""

import dataclasses
import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pipeline.checks import absent, sentinels, survey
from pipeline.checks.graph_checks import FirstLook
from pipeline.checks.survey import Survey
from pipeline.config.splits.base import Split
from pipeline.config.uses import Role
from pipeline.errors import DataError
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.output import layout, row_samples
from pipeline.output.publish.destination import Destination
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.infer import past
from pipeline.plan.infer.resolved import Inferred, Resolved
from pipeline.plan.plan import Plan
from pipeline.plan.precision import Precision
from pipeline.prepare.result import Prepared

CODE = "changed_hash"
_RARE = 0.01


@dataclass(frozen=True)
class ReusedGraphChecks:
    """Stops a job that would move a row to another split, or that needs a wider graph."""

    plan: Plan
    base: BaseOutput
    destination: Destination

    def before_job(self) -> Iterator[Finding]:
        self._check_hashes(key_kinds=())
        yield from ()

    def first_look(self, prepared: Prepared, inferred: Inferred) -> FirstLook:
        plan, findings = self.plan, list[Finding]()
        for split, _ in prepared.split_counts.rows.most_common(1):
            for bucket in prepared.shuffled.get(split, [])[:1]:
                findings += sentinels.sentinels(plan.shape.each_row_once(bucket.read()), plan)
        sensitive = survey.sensitive_columns(plan, read_by_ops=())
        return FirstLook(sensitive, survey.unfilled_features(plan), findings=findings)

    def after_prepare(self, prepared: Prepared, surveyed: Survey) -> Iterator[Finding]:
        self._check_hashes(prepared.row_counts.key_kinds)
        earlier = self.base.manifest.baseline.columns
        yield from absent.keys(self.plan, prepared.row_counts.keys, earlier)
        yield from self._on_earlier_rows(prepared)
        for finding in surveyed.outside_domain(self.plan):
            # Its choices would change the features, which a reused graph has fixed.
            yield dataclasses.replace(finding, choices={})
        for name in sorted(surveyed.rounded):
            yield Finding(
                "rounded_values",
                f"Column {name!r} has more digits than the graph of {self.base.folder} takes, so"
                " its SQL would see them rounded. Fit a new graph, which will be wide.",
                columns=(name,),
            )

    def has_rows(self, prepared: Prepared) -> bool:
        return bool(prepared.split_counts.rows.total() or self.destination.earlier_rows)

    def precision(self, look: FirstLook, surveyed: Survey) -> Precision:
        return Precision()

    def _on_earlier_rows(self, prepared: Prepared) -> Iterator[Finding]:
        config, base = self.plan.config, self.base
        codes = {finding.code for finding in prepared.row_counts.findings}
        is_forecast = config.scores and config.shape.shares_rows
        if is_forecast and config.past is None and "rows_in_no_record" in codes:
            yield past.no_past(base)
        remembered = config.lineage(config.columns_for(Role.REMEMBERED)) & config.columns.keys()
        lacking = remembered & base.config.label_sources - prepared.row_counts.past_columns
        for name in sorted(lacking) if prepared.row_counts.past_read else ():
            message = f"A history is made of the column {name!r}, which no file of `past` has."
            yield Finding("unlabelled_past", f"{message} Add it there.", columns=(name,))
        if _stores_label_means(self.plan):
            share = row_samples.known_share(
                prepared.split_counts.identities, base.folder, base.manifest
            )
            if share > _RARE:
                yield _fitted_rows(self.plan, base, f"About {share:.0%} of the rows")

    def _check_hashes(self, key_kinds: Collection[str]) -> None:
        """Raises a DataError if the base output has hashed the same rows in another way.

        Args:
            key_kinds: The kinds of value that the split's key has, once the job has read it.
        """
        plan, manifest, is_append = self.plan, self.base.manifest, bool(self.destination.number)
        if not manifest.other_hashes:
            return
        same_keys, base_split = manifest.other_hashes.same_keys, self.base.config.split
        is_same_key = plan.config.split.key == base_split.key
        keeps_hash = same_keys and {*key_kinds} <= {*same_keys} and is_same_key
        would_move = _repeats_base_split(plan, base_split) and not keeps_hash
        has_row_hashes = any(name.startswith(layout.ROW_HASHES) for name in manifest.files)
        if not (would_move or (is_append and has_row_hashes)):
            return
        effect = "could get another split than it has there" if would_move else "cannot be compared"
        message = (
            f"[{CODE}] {self.base.folder} has hashed its rows otherwise than this version does, so"
            f" a row {effect}. Build it again from all its files, into a new folder, and evaluate"
            " only models that are trained on that."
        )
        if not is_append:
            patterns = [pattern for *_, pattern in plan.config.input.patterns]
            unsplit = advice.setting("input", {"files": {"scored": patterns}})
            message += f" To apply its graph and split no rows: {unsplit}"
        raise DataError(message)


def fitted_files(plan: Plan, resolved: Resolved) -> Iterator[Finding]:
    """Yields a stop if an input file is one on whose labels a reused graph was fitted."""
    if resolved.base and _stores_label_means(plan):
        for path in itertools.islice(past.fitted_files(resolved, resolved.base), 1):
            yield _fitted_rows(plan, resolved.base, f"The rows of {path}")


def _stores_label_means(plan: Plan) -> bool:
    """Whether records are to hold both a label and a feature that was fitted on labels."""
    return bool(plan.dag.supervised and plan.labels) and not plan.config.scores


def _fitted_rows(plan: Plan, base: BaseOutput, subject: str) -> Finding:
    names = tuple(feature.name for feature in plan.dag.supervised)
    return Finding(
        "fitted_rows",
        f"{subject} are in {base.folder} too, so {advice.listed(names)} would hold their own"
        " labels. Train on that output's records, which are out-of-fold, and give only new rows.",
        columns=names,
    )


def _repeats_base_split(plan: Plan, base_split: Split) -> bool:
    """Whether the job draws splits by the same seed and key as the base output did.

    A job that names no key of its own counts as having the same key.
    """
    config, split, base_key = plan.config, plan.config.split, set(base_split.key or ())
    is_same_draw = split.is_stable and base_split.is_stable and split.seed == base_split.seed
    is_same_key = set(split.key or ()) == base_key or not config.has_own_key
    has_base_key = base_key <= plan.columns.keys()
    return is_same_draw and len(split.names) > 1 and is_same_key and has_base_key
