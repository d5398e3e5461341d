"""Counts the rows of each other split that share a hash with a row of train."""

from collections import Counter
from collections.abc import Iterable, Iterator

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import hashing
from pipeline.context import Context
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.duplicates import part_count
from pipeline.prepare.earlier_rows import EarlierRows
from pipeline.prepare.row_counts import RowCounts
from pipeline.runtime import exactly_once as once
from pipeline.runtime.exchange import gathered, with_parts
from pipeline.runtime.scratch import Blob
from transforms import arrays


class CountOverlap(beam.PTransform):
    """Returns one dict, by split. A split with no such row is left out.

    The counts of an append cover the earlier rows too.

    Args:
        column: The hash in the row index: `content` for copies, or `unit` for shared keys.
    """

    def __init__(self, context: Context, row_counts: beam.PCollection, column: str) -> None:
        super().__init__(f"Count overlap in {column}")
        self._context, self._counts, self._column = context, row_counts, column

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context = self._context
        if self._column not in context.plan.overlaps:
            return self._counts | "None" >> once.Apply(lambda _: {})
        args = self._column, context, beam.pvalue.AsSingleton(self._counts)
        tables = chunks | once.Map(distinct_rows, *args)
        if context.staging.append:
            earlier = chunks.pipeline | EarlierRows(context) | once.Map(by_hash, *args)
            tables = (tables, earlier) | once.Flatten()
        found = tables | context.exchange.ForEachPart(also_in_train, context.plan.train)
        return found | once.Combine(_added)


def distinct_rows(chunk: Chunk, column: str, context: Context, counts: RowCounts) -> pa.Table:
    """Returns `by_hash` of a chunk's rows."""
    return by_hash(chunk.read_index(), column, context, counts)


def by_hash(index: pa.Table, column: str, context: Context, counts: RowCounts) -> pa.Table:
    """Counts rows by hash and split, and sends equal hashes to one part."""
    sums = arrays.summed(index.select([column, "split", "rows"]).rename_columns({column: "hash"}))
    parts = part_count(counts.read, context)
    return with_parts(sums, hashing.scaled(sums["hash"].to_numpy(), parts))


def also_in_train(blobs: Iterable[Blob], train: str) -> Iterator[dict[str, int]]:
    """Yields the counts of one part."""
    table, in_train = gathered(blobs), pc.field("split") == train
    of_train = table.filter(in_train)["hash"].combine_chunks()
    others = table.filter(~in_train & pc.field("hash").isin(of_train) & (pc.field("rows") > 0))
    sums = others.group_by("split", use_threads=False).aggregate([("rows", "sum")])
    yield {row["split"]: row["rows_sum"] for row in sums.to_pylist()}


def _added(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    return dict(sum(map(Counter, counts), Counter()))
