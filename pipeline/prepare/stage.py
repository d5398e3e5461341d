"""The stage Prepare: join, parse, dedupe, split, add histories, gather, count and shuffle."""

from collections.abc import Sequence

import apache_beam as beam

from pipeline.output.checkpoints.store import PREPARE
from pipeline.plan.context import PrepareContext
from pipeline.plan.infer.verify.schema_check import SchemaCheck
from pipeline.prepare import earlier_rows, history, timelines
from pipeline.prepare.by_key import ByKey, parts_for_rows
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.duplicates import NumberCopies
from pipeline.prepare.gather import Gather
from pipeline.prepare.joining.stage import JoinTables, SideSources
from pipeline.prepare.reading.files import LoadFiles
from pipeline.prepare.reading.parse import Parse
from pipeline.prepare.result import Bucket, ParsedRows, Prepared, RowsCheckpoint
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.shuffling.pieces import cut_into_pieces
from pipeline.prepare.shuffling.shuffle import KeepOrder, Shuffle
from pipeline.prepare.splitting import split_within_keys
from pipeline.prepare.splitting.overlap import CountOverlap
from pipeline.prepare.splitting.split import AssignSplits
from pipeline.prepare.splitting.split_counts import CountSplits, SplitCounts
from pipeline.runtime import checked
from pipeline.runtime.scratch import Blob
from transforms.features.preparing import Tokenizers

_Part = RowCounts | Blob | list[Blob]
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
        chunks, parsed = cells | Parse(context, self._schema_check, self._tokenizers)
        parts = parsed | checked.Apply(parts_for_rows, context)
        chunks, duplicates = chunks | NumberCopies(context, parts)
        others = [parsed, duplicates, *lookups]
        if context.checkpoints.caches_before_split:
            others.append(chunks | checked.ToList() | checked.Apply(cache_rows, context, *others))
        return _split_and_shuffle(chunks, parts, others, context)


class PrepareFold(beam.PTransform):
    """Turns one `ParsedRows` into one `Prepared`."""

    def __init__(self, context: PrepareContext) -> None:
        super().__init__()
        self._context = context

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        chunks = rows | checked.Start() | checked.FlatMap(lambda one: one.chunks) | checked.Spread()
        counts = rows | "Counts" >> checked.Apply(lambda one: one.row_counts)
        lookups = rows | "Lookups" >> checked.Apply(lambda one: one.lookups)
        parts = counts | checked.Apply(parts_for_rows, self._context)
        return _split_and_shuffle(chunks, parts, [counts, lookups], self._context)


def _split_and_shuffle(
    chunks: beam.PCollection,
    parts: beam.PCollection,
    counts_and_lookups: list[beam.PCollection],
    context: PrepareContext,
) -> beam.PCollection:
    plan, others = context.plan, list(counts_and_lookups)
    chunks |= AssignSplits(context, parts)
    for number, timeline in enumerate(plan.timelines):
        step = history if timeline.histories else split_within_keys
        steps = timelines.scatter, step.compute_by_key, step.apply_replies
        chunks |= f"Timeline {number}" >> ByKey(context, parts, *steps, args=(context, number))
    shared_keys = chunks | CountOverlap(context, parts, "unit")
    if plan.stored_hashes:
        staged = chunks | checked.Map(earlier_rows.stage_hashes, context)
        others.append(staged | checked.Combine(RowCounts.merge))
    if plan.shape.gathers:
        chunks, left_out = chunks | Gather(context)
        others.append(left_out)
    if plan.shape.cuts:
        chunks |= checked.Map(cut_into_pieces, context)

    split_counts = chunks | CountSplits(plan)
    copies = chunks | CountOverlap(context, parts, "content")
    shuffled = chunks | Shuffle(context, split_counts)
    to_write = shuffled if plan.shuffles else chunks | KeepOrder(context, split_counts)
    results = to_write, split_counts, copies, shared_keys, *others
    return shuffled | checked.Apply(prepared, context, *results)


def cache_rows(
    chunks: list[Chunk], context: PrepareContext, *counts_and_lookups: _Part
) -> RowCounts:
    """Adds the rows to the cache. `prepared` waits for its result before it deletes them."""
    rows = ParsedRows(chunks, *_sorted_out(counts_and_lookups))
    return RowCounts(
        warnings=context.checkpoints.add_to_cache(RowsCheckpoint(rows, context.plan.use))
    )


def prepared(
    shuffled: list[Bucket],
    context: PrepareContext,
    to_write: list[Bucket],
    split_counts: SplitCounts,
    also_in_train: dict[str, int],
    shared_keys: dict[str, int],
    *counts_and_lookups: _Part,
) -> Prepared:
    """Puts the stage's result together and keeps it, and deletes all other scratch files."""
    total, lookups = _sorted_out(counts_and_lookups)
    buckets = [one.blob for one in shuffled + to_write]
    context.scratch.keep_only([*buckets, *total.linked_files, *total.checks, *lookups])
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
        total.warnings += context.checkpoints.add_to_cache(checkpoint)
    context.checkpoints.save(PREPARE, checkpoint)
    return result


def _sorted_out(parts: Sequence[_Part]) -> tuple[RowCounts, list[Blob]]:
    flat = [one for part in parts for one in (part if isinstance(part, list) else [part])]
    total = RowCounts.merge(one for one in flat if isinstance(one, RowCounts))
    return total, [one for one in flat if isinstance(one, Blob)]


def _by_split(buckets: list[Bucket]) -> dict[str, list[Bucket]]:
    found: dict[str, list[Bucket]] = {}
    for bucket in sorted(buckets, key=lambda bucket: (bucket.split, bucket.index)):
        found.setdefault(bucket.split, []).append(bucket)
    return found
