"""Counts the rows of each other split that share a hash with a row of train."""

from collections import Counter
from collections.abc import Iterable, Iterator

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.splits.base import PAST
from pipeline.plan.context import PrepareContext
from pipeline.prepare.by_key import ByKey, KeyedRows
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.earlier_rows import EarlierRows
from pipeline.runtime import checked
from pipeline.runtime.exchange import gathered
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays


class CountOverlap(beam.PTransform):
    """Returns one dict: for each split, how many of its rows share a hash with a row of train.

    A split with no such row is left out. The counts of an append cover the earlier rows too.

    Args:
        column: The hash in the row index: `content` for copies, or `unit` for shared keys.
    """

    def __init__(self, context: PrepareContext, parts: beam.PCollection, column: str) -> None:
        super().__init__(f"Count overlap in {column}")
        self._context, self._parts, self._column = context, parts, column

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context, earlier = self._context, None
        if self._column not in context.plan.overlaps:
            return self._parts | "None" >> checked.Apply(lambda _: {})
        if context.destination.earlier_rows:
            earlier = chunks.pipeline | EarlierRows(context) | checked.Map(by_hash, self._column)
        return count_shared(chunks, context, self._parts, self._column, context.plan.train, earlier)


def count_shared(
    chunks: beam.PCollection,
    context: PrepareContext,
    parts: beam.PCollection,
    column: str,
    split: str,
    earlier: beam.PCollection | None = None,
) -> beam.PCollection:
    """Returns one dict: for each other split, how many rows share a hash with a row of `split`."""
    by_key = ByKey(context, parts, distinct_rows, also_in, args=(column, split), others=earlier)
    return chunks | by_key | checked.Combine(_added)


def distinct_rows(chunk: Chunk, column: str, split: str) -> KeyedRows:
    """Counts a chunk's rows by hash and by split."""
    return by_hash(chunk.read_index(), column)


def by_hash(index: pa.Table, column: str) -> KeyedRows:
    """Counts the rows of an index by one of its hashes and by split."""
    sums = arrays.summed(index.select([column, "split", "rows"]).rename_columns({column: "hash"}))
    return sums, sums["hash"].to_numpy()


def also_in(blobs: Iterable[Blob], column: str, split: str) -> Iterator[dict[str, int]]:
    """Yields, for one part, how many rows of each other split have a hash that `split` has too."""
    table, in_split = gathered(blobs), pc.field("split") == split
    hashes = table.filter(in_split)["hash"].combine_chunks()
    is_other = ~in_split & (pc.field("split") != PAST) & (pc.field("rows") > 0)
    overlap = table.filter(is_other & pc.field("hash").isin(hashes))
    sums = overlap.group_by("split", use_threads=False).aggregate([("rows", "sum")])
    yield {row["split"]: row["rows_sum"] for row in sums.to_pylist()}


def _added(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    return dict(sum(map(Counter, counts), Counter()))
