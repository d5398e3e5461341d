"""The stage Prepare: join, parse, dedupe, split, add histories, gather, count and shuffle."""

from collections.abc import Sequence

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from pipeline.context import Context
from pipeline.planning.recheck import Recheck
from pipeline.prepare import earlier_rows, history, reuse
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.duplicates import NumberCopies
from pipeline.prepare.gather import Gather
from pipeline.prepare.joining.stage import JoinTables, SideSources
from pipeline.prepare.reading.files import LoadFiles
from pipeline.prepare.reading.parse import Parse
from pipeline.prepare.result import Bucket, ParsedRows, Prepared
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.shuffling.pieces import cut_into_pieces
from pipeline.prepare.shuffling.shuffle import KeepOrder, Shuffle
from pipeline.prepare.splitting import split_within_keys
from pipeline.prepare.splitting.overlap import CountOverlap
from pipeline.prepare.splitting.split import AssignSplits
from pipeline.prepare.splitting.split_counts import CountSplits, SplitCounts
from pipeline.prepare.timelines import AlongTimeline
from pipeline.runtime import exactly_once as once
from pipeline.runtime.scratch import Blob
from transforms.preparing import Tokenizers

_Part = RowCounts | Blob | list[Blob]
"""The counts of one step, or the tables of joins that serving looks up."""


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
        others = [parsed, duplicates, *lookups]
        if reuse.caches_before_split(context):
            listed = chunks | once.ToList()
            others.append(listed | once.Apply(cache_rows, context, *map(AsSingleton, others)))
        return _split_and_shuffle(chunks, parsed, others, context)


class PrepareFold(beam.PTransform):
    """Turns one `ParsedRows` into one `Prepared`."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        chunks = rows | once.Start() | once.FlatMap(lambda one: one.chunks) | once.Spread()
        counts = rows | "Counts" >> once.Apply(lambda one: one.row_counts)
        lookups = rows | "Lookups" >> once.Apply(lambda one: one.lookups)
        return _split_and_shuffle(chunks, counts, [counts, lookups], self._context)


def _split_and_shuffle(
    chunks: beam.PCollection,
    parsed: beam.PCollection,
    counts_and_lookups: list[beam.PCollection],
    context: Context,
) -> beam.PCollection:
    plan, others = context.plan, list(counts_and_lookups)
    chunks |= AssignSplits(context, parsed)
    for number, timeline in enumerate(plan.timelines):
        step = history if timeline.histories else split_within_keys
        along = AlongTimeline(context, number, parsed, step.answer, step.settle)
        chunks |= f"Timeline {number}" >> along
    shared_keys = chunks | CountOverlap(context, parsed, "unit")
    if earlier_rows.hashed_columns(plan):
        staged = chunks | once.Map(earlier_rows.stage_hashes, context)
        others.append(staged | once.Combine(RowCounts.merge))
    if plan.config.shape.gathers:
        chunks, left_out = chunks | Gather(context)
        others.append(left_out)
    if plan.dag.in_pieces:
        chunks |= once.Map(cut_into_pieces, context)

    split_counts = chunks | CountSplits(plan)
    copies = chunks | CountOverlap(context, parsed, "content")
    shuffled = chunks | Shuffle(context, split_counts)
    to_write = shuffled if plan.config.output.shuffle else chunks | KeepOrder(context, split_counts)
    parts = map(AsSingleton, [to_write, split_counts, copies, shared_keys, *others])
    return shuffled | once.Apply(prepared, context, *parts)


def cache_rows(chunks: list[Chunk], context: Context, *counts_and_lookups: _Part) -> RowCounts:
    """Adds the rows to the cache. `prepared` waits for its result before it deletes them."""
    rows = ParsedRows(chunks, *_sorted_out(counts_and_lookups))
    return RowCounts(warnings=reuse.add_to_cache(rows, context))


def prepared(
    shuffled: list[Bucket],
    context: Context,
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
    fingerprint = context.fingerprints.prepare
    result = Prepared(
        fingerprint,
        _by_split(shuffled),
        _by_split(to_write),
        total,
        split_counts,
        also_in_train,
        shared_keys,
        lookups,
    )
    if context.cache and not reuse.caches_before_split(context):
        total.warnings += reuse.add_to_cache(result, context)
    reuse.save(reuse.Reusable.of(result, context), context)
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
