"""Puts each split's records into buckets: sorted by a seeded hash, or in the files' order."""

import math
from collections.abc import Iterable, Iterator

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.shapes.base import Records
from pipeline.plan.context import PrepareContext
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare import sampling
from pipeline.prepare.chunk import Chunk, packed, unpacked
from pipeline.prepare.result import Bucket
from pipeline.prepare.shuffling import row_major
from pipeline.prepare.splitting.split_counts import SplitCounts
from pipeline.rows import hashing
from pipeline.runtime import checked, progress
from pipeline.runtime.exchange import gathered, with_parts
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays
from transforms.graph.evaluation import FOLD_DRAWS


class Shuffle(beam.PTransform):
    """Turns chunks into one list of buckets."""

    def __init__(self, context: PrepareContext, split_counts: beam.PCollection) -> None:
        super().__init__()
        self._context, self._counts = context, split_counts

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context, counts = self._context, self._counts
        tables = chunks | checked.Map(scatter, context, counts)
        return tables | context.exchange.ForEachPart(sort, context, counts) | checked.ToList()


class KeepOrder(Shuffle):
    """Turns chunks into one list of buckets in the files' order, for `shuffle: false`.

    Only records that were gathered from several rows have moved, and need an exchange.
    """

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context, counts = self._context, self._counts
        tables = chunks | checked.Map(with_origins, context)
        if not context.plan.shape.gathers:
            return tables | checked.FlatMap(in_file_order, context) | checked.ToList()
        tables |= checked.Map(by_origin, context, counts)
        return tables | context.exchange.ForEachPart(restore_order, context) | checked.ToList()


def bucket_counts(counts: SplitCounts, bucket_bytes: int) -> dict[str, int]:
    """Returns the number of buckets of each split.

    A split's buckets depend on its own rows alone, and so do the statistics merged from them.
    """
    sizes = counts.sizes
    return {split: math.ceil(sizes[split] / bucket_bytes) or 1 for split in sorted(counts.rows)}


def scatter(chunk: Chunk, context: PrepareContext, counts: SplitCounts) -> pa.Table:
    """Draws each record's place in its split, and sends it to the bucket that holds that place."""
    index, by_split = chunk.read_index(), bucket_counts(counts, context.sizes.bucket_bytes)
    splits = pc.index_in(index["split"], pa.array(by_split)).to_numpy()
    seed, copies = context.plan.seed, index["copy"].to_numpy()
    places = hashing.draw(index["id0"].to_numpy(), seed, hashing.ORDER_SALT, copies)
    buckets = np.array(list(by_split.values()))
    first_numbers = buckets.cumsum() - buckets
    numbers = first_numbers[splits] + hashing.scaled(places, buckets[splits])

    by_number = arrays.order_of(numbers)
    table = {
        "values": _values(chunk, index, index["position"].take(by_number), context),
        "own_rows": index["rows"].take(by_number),
        "bucket": numbers[by_number],
        "place": places[by_number],
        "tie": index["id1"].take(by_number),
    }
    if context.plan.shuffles and not context.checkpoints.caches_before_split:
        context.scratch.discard(chunk.values)  # No other step is to read them.
    parts = context.exchange.parts_for(int(buckets.sum()))
    return with_parts(pa.table(table), table["bucket"] * parts // buckets.sum())


def sort(blobs: Iterable[Blob], context: PrepareContext, counts: SplitCounts) -> Iterator[Bucket]:
    """Sorts the records of one part, and yields them as buckets."""
    table, by_split = gathered(blobs), bucket_counts(counts, context.sizes.bucket_bytes)
    names, first_numbers = list(by_split), arrays.bounds_of(np.array(list(by_split.values())))
    numbers, places, own_rows = (table[name].to_numpy() for name in ("bucket", "place", "own_rows"))
    values, ties = row_major.combined(unpacked(table["values"])), table.select(["tie"])
    del table
    for number in np.unique(numbers).tolist():
        rows = np.flatnonzero(numbers == number)
        rows = rows[np.argsort(places[rows])]
        rows = arrays.ties_broken(rows, arrays.runs(places[rows]), ties)
        split = int(np.searchsorted(first_numbers, number, side="right")) - 1
        records = Records(row_major.deinterleaved(values, rows), own_rows[rows])
        yield Bucket.of(names[split], number - int(first_numbers[split]), records, context.scratch)
        progress.advance("Shuffling", len(rows), counts.records.total())


def with_origins(chunk: Chunk, context: PrepareContext) -> pa.Table:
    """Returns a chunk's records, each with its split and its place in the input."""
    index = chunk.read_index()
    values = _values(chunk, index, index["position"], context)
    columns = [values, index["rows"], index["split"], index["origin"]]
    return pa.table(columns, ["values", "own_rows", "split", "origin"])


def by_origin(table: pa.Table, context: PrepareContext, counts: SplitCounts) -> pa.Table:
    """Sends the records that start in the same range of a file's lines to the same part."""
    lines_per_part = 1 + context.sizes.bucket_bytes * counts.rows.total() // counts.sizes.total()
    return with_parts(table, table["origin"].to_numpy() // lines_per_part)


def restore_order(blobs: Iterable[Blob], context: PrepareContext) -> Iterator[Bucket]:
    """Yields the buckets of one part that `by_origin` has formed."""
    return in_file_order(gathered(blobs), context)


def in_file_order(table: pa.Table, context: PrepareContext) -> Iterator[Bucket]:
    """Takes the records from one range of a file's lines, and yields a bucket for each split."""
    values, origins = row_major.combined(unpacked(table["values"])), table["origin"].to_numpy()
    for split in table["split"].unique().to_pylist():
        rows = np.flatnonzero(arrays.mask(pc.equal(table["split"], split)))
        rows = rows[np.argsort(origins[rows], kind="stable")]
        records = Records(row_major.deinterleaved(values, rows), table["own_rows"].to_numpy()[rows])
        yield Bucket.of(split, int(origins[rows[0]]), records, context.scratch)


def _values(
    chunk: Chunk, index: pa.Table, positions: pa.ChunkedArray, context: PrepareContext
) -> pa.StructArray:
    values = with_fold_draws(chunk.values.table(), index, context.plan)
    values = sampling.with_draws(values, index, context.plan)
    return packed(row_major.interleaved(values, positions.to_numpy()))


_DRAWS = 2**31


def with_fold_draws(values: pa.Table, index: pa.Table, plan: PreparePlan) -> pa.Table:
    """Adds the column `FOLD_DRAWS` to a chunk's values, if an op needs it.

    The rows of a unit share a fold, and so do a row's pieces. No row then sees its own label by
    way of another, and train's values are made as eval's are.
    """
    if not plan.draws_folds:
        return values
    drawn = hashing.draw(index["unit"].to_numpy(), plan.seed, hashing.FOLD_SALT)
    record_draws = np.zeros(len(values), np.int64)
    record_draws[index["position"].to_numpy()] = hashing.scaled(drawn, _DRAWS)
    return values.append_column(FOLD_DRAWS, plan.shape.for_each_row(record_draws, values))
