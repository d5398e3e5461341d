"""Counts the rows of each other split that also occur in train."""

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
from pipeline.prepare.splitting.split_counts import SplitCounts
from pipeline.runtime import exactly_once as once
from pipeline.runtime.exchange import gathered, with_parts
from pipeline.runtime.scratch import Blob
from transforms import arrays


class CountOverlap(beam.PTransform):
    """Returns one dict, by split. A split with no such row is left out.

    The counts of an append cover the earlier rows too.
    """

    def __init__(self, context: Context, split_counts: beam.PCollection) -> None:
        super().__init__()
        self._context, self._counts = context, split_counts

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context = self._context
        if not context.plan.may_overlap:
            return self._counts | "None" >> once.Apply(lambda _: {})
        counts = beam.pvalue.AsSingleton(self._counts)
        tables = chunks | once.Map(distinct_rows, context, counts)
        if context.staging.append:
            earlier = chunks.pipeline | EarlierRows(context) | once.Map(by_hash, context, counts)
            tables = (tables, earlier) | once.Flatten()
        found = tables | context.exchange.ForEachPart(also_in_train, context.plan.train)
        return found | once.Combine(_added)


def distinct_rows(chunk: Chunk, context: Context, counts: SplitCounts) -> pa.Table:
    """Returns `by_hash` of a chunk's rows."""
    return by_hash(chunk.read_index(), context, counts)


def by_hash(index: pa.Table, context: Context, counts: SplitCounts) -> pa.Table:
    """Counts rows by hash and split, and sends equal hashes to one part."""
    sums = arrays.summed(index.select(["id0", "id1", "split", "rows"]))
    parts = part_count(counts.rows.total(), context)
    return with_parts(sums, hashing.scaled(sums["id0"].to_numpy(), parts))


def also_in_train(blobs: Iterable[Blob], train: str) -> Iterator[dict[str, int]]:
    """Yields the counts of one part."""
    table, in_train = gathered(blobs), pc.field("split") == train
    others = table.filter(~in_train).join(
        table.filter(in_train), ["id0", "id1"], join_type="left semi", use_threads=False
    )
    sums = others.group_by("split", use_threads=False).aggregate([("rows", "sum")])
    yield {row["split"]: row["rows_sum"] for row in sums.to_pylist()}


def _added(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    return dict(sum(map(Counter, counts), Counter()))
