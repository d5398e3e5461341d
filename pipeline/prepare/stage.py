"""The stage Prepare: join, parse, dedupe, add histories, gather, split, count and shuffle."""

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from pipeline.context import Context
from pipeline.planning.recheck import Recheck
from pipeline.prepare import history, split_within_keys
from pipeline.prepare.duplicates import NumberCopies
from pipeline.prepare.gather import Gather
from pipeline.prepare.joining.stage import JoinTables, SideSources
from pipeline.prepare.overlap import CountOverlap
from pipeline.prepare.pieces import cut_into_pieces
from pipeline.prepare.reading.files import LoadFiles
from pipeline.prepare.reading.parse import Parse
from pipeline.prepare.result import Bucket, Prepared
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.shuffle import KeepOrder, Shuffle
from pipeline.prepare.split import AssignSplits
from pipeline.prepare.split_counts import CountSplits, SplitCounts
from pipeline.prepare.timelines import AlongTimeline
from pipeline.runtime import exactly_once as once
from pipeline.runtime.scratch import Blob
from transforms.preparing import Tokenizers


class Prepare(beam.PTransform):
    """Turns the `Cells` of the input into one `Prepared`."""

    def __init__(
        self,
        context: Context,
        recheck: Recheck | None,
        side_sources: SideSources,
        tokenizers: Tokenizers,
    ) -> None:
        super().__init__()
        self._context, self._recheck, self._side_sources = context, recheck, side_sources
        self._tokenizers = tokenizers

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        context, config = self._context, self._context.plan.config
        cells, lookups = cells | LoadFiles(context), []
        if config.join:
            cells, lookups = cells | JoinTables(context, self._side_sources)
        chunks, parsed = cells | Parse(context, self._recheck, self._tokenizers)
        chunks, duplicates = chunks | NumberCopies(context, parsed)
        row_counts = [parsed, duplicates]
        for number, timeline in enumerate(context.plan.timelines):
            step = history if timeline.histories else split_within_keys
            along = AlongTimeline(context, number, parsed, step.answer, step.settle)
            chunks |= f"Timeline {number}" >> along
        if config.shape.gathers == "before_split":
            chunks, left_out = chunks | Gather(context)
            row_counts.append(left_out)
        chunks |= AssignSplits(context)
        if config.shape.gathers == "after_split":
            chunks, left_out = chunks | Gather(context)
            row_counts.append(left_out)
        if context.plan.dag.in_pieces:
            chunks |= once.Map(cut_into_pieces, context)

        split_counts = chunks | CountSplits(context.plan, parsed)
        overlap = chunks | CountOverlap(context, split_counts)
        shuffled = chunks | Shuffle(context, split_counts)
        to_write = shuffled if config.output.shuffle else chunks | KeepOrder(context, split_counts)

        parts = map(AsSingleton, [to_write, split_counts, overlap, *row_counts, *lookups])
        return shuffled | once.Apply(prepared, context, *parts)


def prepared(
    shuffled: list[Bucket],
    context: Context,
    to_write: list[Bucket],
    split_counts: SplitCounts,
    overlap: dict[str, int],
    *counts_and_lookups: RowCounts | Blob,
) -> Prepared:
    """Puts the stage's result together, and deletes the scratch files that it does not need."""
    total = RowCounts.merge(one for one in counts_and_lookups if isinstance(one, RowCounts))
    lookups = [one for one in counts_and_lookups if isinstance(one, Blob)]
    buckets = [one.blob for one in shuffled + to_write]
    context.scratch.keep_only([*buckets, *total.linked_files, *lookups])
    fingerprint = context.fingerprints.prepare
    return Prepared(
        fingerprint, _by_split(shuffled), _by_split(to_write), total, split_counts, overlap, lookups
    )


def _by_split(buckets: list[Bucket]) -> dict[str, list[Bucket]]:
    found: dict[str, list[Bucket]] = {}
    for bucket in sorted(buckets, key=lambda bucket: (bucket.split, bucket.index)):
        found.setdefault(bucket.split, []).append(bucket)
    return found
