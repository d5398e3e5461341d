"""The steps of Write that differ between a new output and an append."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from pipeline.config.model import Config
from pipeline.fit.result import Fitted
from pipeline.messages.findings import Finding
from pipeline.output import layout
from pipeline.output.manifest import Manifest, SplitEntry
from pipeline.output.publish import swap
from pipeline.output.publish.destination import NewOutput
from pipeline.output.publish.staging import StagedFile
from pipeline.plan import appending, fingerprints
from pipeline.plan.context import GraphContext
from pipeline.plan.precision import wide_columns
from pipeline.prepare.result import Prepared
from pipeline.write import appended, odd_appends, profile, warnings
from pipeline.write.profile import Profile
from pipeline.write.report.whole_output import with_earlier
from pipeline.write.serving import stage_serving


@dataclass(frozen=True)
class Draft:
    """The manifest, config and file lists that a run is about to publish.

    Attributes:
        lists: Files of JSON lines, by name.
    """

    manifest: Manifest
    config: Config
    lists: dict[str, bytes]


class Finish(Protocol):
    """Completes an output around its shards."""

    def graph_files(
        self, fitted: Fitted, context: GraphContext, prepared: Prepared
    ) -> list[StagedFile]:
        """Stages the files that go with the graph."""

    def profile(self, fitted: Fitted, context: GraphContext, prepared: Prepared) -> Profile:
        """Profiles a sample of each split, for the report."""

    def on_splits(
        self, splits: Mapping[str, SplitEntry], context: GraphContext, prepared: Prepared
    ) -> Iterator[Finding]:
        """Yields the findings on the splits, given those of this run's rows."""

    def completed(self, draft: Draft, context: GraphContext, prepared: Prepared) -> Draft:
        """Returns the draft for the whole output, given the draft for this run's rows."""


class NewOutputFinish:
    """Completes a new output, which has only this run's graph and rows."""

    def graph_files(
        self, fitted: Fitted, context: GraphContext, prepared: Prepared
    ) -> list[StagedFile]:
        build_id = context.destination.put(
            layout.BUILD_ID, prepared.run_name(context.destination).encode()
        )
        return [*stage_serving(fitted, context, prepared), *fitted.files, build_id]

    def profile(self, fitted: Fitted, context: GraphContext, prepared: Prepared) -> Profile:
        tables, samples = profile.samples_of(fitted, context, prepared)
        return profile.of_samples(tables, samples, samples, fitted, context)

    def on_splits(
        self, splits: Mapping[str, SplitEntry], context: GraphContext, prepared: Prepared
    ) -> Iterator[Finding]:
        yield from warnings.on_splits(context.plan, prepared)
        yield from warnings.on_overlap(splits, context.plan.train)

    def completed(self, draft: Draft, context: GraphContext, prepared: Prepared) -> Draft:
        plan, destination, manifest = context.plan, context.destination, draft.manifest
        assert isinstance(destination, NewOutput)
        requested = destination.fingerprint
        fingerprint = requested and fingerprints.for_wide_columns(
            requested, wide_columns(plan.config)
        )
        first_fingerprint = destination.first_fingerprint or requested
        changes = {
            "fingerprint": fingerprint,
            "first_fingerprint": None if first_fingerprint == fingerprint else first_fingerprint,
            "built_by_append": destination.starts_appends,
        }
        return replace(draft, manifest=manifest.model_copy(update=changes))


class AppendFinish:
    """Completes an append. The graph stays, and the counts and report cover old and new rows."""

    def graph_files(
        self, fitted: Fitted, context: GraphContext, prepared: Prepared
    ) -> list[StagedFile]:
        return []

    def profile(self, fitted: Fitted, context: GraphContext, prepared: Prepared) -> Profile:
        tables, samples = profile.samples_of(fitted, context, prepared)
        earlier, added = swap.appended_to(context.destination), prepared.split_counts.records
        chart_samples = with_earlier(samples, added, earlier, context.destination.output)
        return profile.of_samples(tables, samples, chart_samples, fitted, context)

    def on_splits(
        self, splits: Mapping[str, SplitEntry], context: GraphContext, prepared: Prepared
    ) -> Iterator[Finding]:
        """The counts of rows that train has too cover the whole output."""
        earlier, counts = swap.appended_to(context.destination), prepared.split_counts
        yield from odd_appends.few_rows(earlier, counts.records.total())
        yield from odd_appends.repeated_rows(earlier, context.destination.output, counts.identities)
        earlier_rows = context.destination.earlier_rows
        whole = {
            name: split.model_copy(update={"rows": split.rows + earlier_rows.get(name, 0)})
            for name, split in splits.items()
        }
        yield from warnings.on_overlap(whole, context.plan.train)

    def completed(self, draft: Draft, context: GraphContext, prepared: Prepared) -> Draft:
        earlier, output = swap.appended_to(context.destination), context.destination.output
        return Draft(
            appended.merged(earlier, draft.manifest),
            appending.config_after(draft.config, output),
            appended.lists_after(earlier, draft.lists, output),
        )
