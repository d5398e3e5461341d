"""The stage Prepare: join, parse, dedupe, split, add histories, gather, count and shuffle."""

from collections.abc import Sequence

import apache_beam as beam

from pipeline.output.checkpoints.store import PREPARE
from pipeline.plan.context import PrepareContext
from pipeline.plan.infer.verify.schema_check import SchemaCheck
from pipeline.prepare import earlier_rows, history, past, timelines
from pipeline.prepare.by_key import ByKey, parts_for_bytes, parts_for_rows
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.duplicates import NumberCopies
from pipeline.prepare.event_tables import ReadEvents
from pipeline.prepare.gather import Gather
from pipeline.prepare.joining.stage import JoinTables, SideSources
from pipeline.prepare.reading.files import LoadFiles
from pipeline.prepare.reading.parse import Parse
from pipeline.prepare.result import Bucket, ParsedRows, Prepared, RowsCheckpoint
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.sampling import KeepSample
from pipeline.prepare.shuffling.pieces import cut_into_pieces
from pipeline.prepare.shuffling.shuffle import KeepOrder, Shuffle
from pipeline.prepare.splitting import split_within_keys
from pipeline.prepare.splitting.overlap import CountOverlap
from pipeline.prepare.splitting.split import AssignSplits
from pipeline.prepare.splitting.split_counts import CountSplits, SplitCounts
from pipeline.runtime import checked
from pipeline.runtime.scratch import Blob
from transforms.features.preparing import Tokenizers

_StepResult = RowCounts | Blob | list[Blob]
"""The counts of one step, or the tables of joins that serving looks up."""


class Prepare(beam.PTransform):
    """Turns the `Cells` of the input into one `Prepared`."""

    def __init__(
        self,
        context: PrepareContext,
        schema_check: SchemaCheck | None,
        side_sources: SideSources,
        tokenizers: Tokenizers,
    ) -> None:
        super().__init__()
        self._context, self._schema_check, self._side_sources = context, schema_check, side_sources
        self._tokenizers = tokenizers

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        context = self._context
        cells, lookups = cells | LoadFiles(context), []
        if context.plan.side_tables:
            cells, lookups = cells | JoinTables(context, self._side_sources)
        chunks, parse_counts = cells | Parse(context, self._schema_check, self._tokenizers)
        parts = parse_counts | checked.Apply(parts_for_rows, context)
        chunks, duplicate_counts = chunks | NumberCopies(context, parts)
        counts_and_lookups = [parse_counts, duplicate_counts, *lookups]
        if context.checkpoints.caches_before_split:
            counts_and_lookups.append(
                chunks | checked.ToList() | checked.Apply(cache_rows, context, *counts_and_lookups)
            )
        return _split_and_shuffle(chunks, parts, counts_and_lookups, context, self._side_sources)


class PrepareFold(beam.PTransform):
    """Turns one `ParsedRows` into one `Prepared`."""

    def __init__(self, context: PrepareContext, side_sources: SideSources) -> None:
        super().__init__()
        self._context, self._side_sources = context, side_sources

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        chunks = (
            rows
            | checked.Start()
            | checked.FlatMap(lambda parsed: parsed.chunks)
            | checked.Spread()
        )
        counts = rows | "Counts" >> checked.Apply(lambda parsed: parsed.row_counts)
        lookups = rows | "Lookups" >> checked.Apply(lambda parsed: parsed.lookups)
        parts = counts | checked.Apply(parts_for_rows, self._context)
        return _split_and_shuffle(
            chunks, parts, [counts, lookups], self._context, self._side_sources
        )


def _split_and_shuffle(
    chunks: beam.PCollection,
    parts: beam.PCollection,
    counts_and_lookups: list[beam.PCollection],
    context: PrepareContext,
    side_sources: SideSources,
) -> beam.PCollection:
    plan, step_results = context.plan, list(counts_and_lookups)
    chunks, boundaries = chunks | AssignSplits(context, parts)
    for number, timeline in enumerate(plan.timelines):
        by_key = history if timeline.histories else split_within_keys
        steps = timelines.scatter, by_key.compute_by_key, by_key.apply_replies
        events, timeline_parts = None, parts
        if timeline.table:
            read = ReadEvents(context, timeline, side_sources[timeline.table.number])
            events, of_table = chunks.pipeline | f"Events {number}" >> read
            timeline_parts = parts_for_bytes(context)
            step_results.append(of_table)
        chunks |= f"Timeline {number}" >> ByKey(
            context, timeline_parts, *steps, args=(context, number), others=events
        )
    shared_keys = chunks | CountOverlap(context, parts, "unit")
    if plan.stored_hashes:
        staged = chunks | checked.Map(earlier_rows.stage_hashes, context)
        step_results.append(staged | checked.Combine(RowCounts.merge))
    if plan.has_past:
        step_results.append(chunks | past.FindInputInPast(context, parts))
    # A window holds rows of the past, and a group does not.
    gather = [Gather(context, boundaries)] if plan.shape.gathers else []
    drop = [past.DropPast(context)] if plan.has_past else []
    for step in [*gather, *drop] if plan.shape.shares_rows else [*drop, *gather]:
        chunks, left_out = chunks | step
        step_results.append(left_out)
    if plan.shape.cuts:
        chunks |= checked.Map(cut_into_pieces, context)

    split_counts = chunks | CountSplits(plan)
    copies = chunks | CountOverlap(context, parts, "content")
    shuffled = chunks | (KeepOrder if plan.scores else Shuffle)(context, split_counts)
    is_final = plan.shuffles or plan.scores
    to_write = shuffled if is_final else chunks | KeepOrder(context, split_counts)
    if plan.sample:
        to_write, sampled_out = to_write | KeepSample(context)
        step_results.append(sampled_out)
    results = to_write, split_counts, copies, shared_keys, *step_results
    return shuffled | checked.Apply(prepared, context, *results)


def cache_rows(
    chunks: list[Chunk], context: PrepareContext, *counts_and_lookups: _StepResult
) -> RowCounts:
    """Adds the parsed rows to the cache, and returns any findings.

    `prepared` waits for this result before it deletes the rows' scratch files.
    """
    rows = ParsedRows(chunks, *_total_and_lookups(counts_and_lookups))
    return RowCounts(
        findings=context.checkpoints.add_to_cache(RowsCheckpoint(rows, context.plan.use))
    )


def prepared(
    shuffled: list[Bucket],
    context: PrepareContext,
    to_write: list[Bucket],
    split_counts: SplitCounts,
    also_in_train: dict[str, int],
    shared_keys: dict[str, int],
    *counts_and_lookups: _StepResult,
) -> Prepared:
    """Builds and checkpoints the stage's result, and deletes the scratch files it does not need."""
    total, lookups = _total_and_lookups(counts_and_lookups)
    bucket_blobs = [bucket.blob for bucket in shuffled + to_write]
    context.scratch.keep_only([*bucket_blobs, *total.linked_files, *total.checks, *lookups])
    result = Prepared(
        _by_split(shuffled),
        _by_split(to_write),
        total,
        split_counts,
        also_in_train,
        shared_keys,
        lookups,
    )
    checkpoint = RowsCheckpoint(result, context.plan.use)
    if not context.checkpoints.caches_before_split:
        total.findings += context.checkpoints.add_to_cache(checkpoint)
    context.checkpoints.save(PREPARE, checkpoint)
    return result


def _total_and_lookups(results: Sequence[_StepResult]) -> tuple[RowCounts, list[Blob]]:
    """Returns the sum of the steps' counts, and the list of their lookup tables."""
    items = [
        item for result in results for item in (result if isinstance(result, list) else [result])
    ]
    total = RowCounts.merge(item for item in items if isinstance(item, RowCounts))
    return total, [item for item in items if isinstance(item, Blob)]


def _by_split(buckets: list[Bucket]) -> dict[str, list[Bucket]]:
    by_split: dict[str, list[Bucket]] = {}
    for bucket in sorted(buckets, key=lambda bucket: (bucket.split, bucket.index)):
        by_split.setdefault(bucket.split, []).append(bucket)
    return by_split
