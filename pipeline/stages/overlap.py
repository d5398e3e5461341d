"""Counts the rows of each other split that also occur in train."""

from collections import Counter
from collections.abc import Iterable, Iterator

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.stages import hashing
from pipeline.stages.census import Census
from pipeline.stages.chunk import Chunk
from pipeline.stages.context import Context
from pipeline.stages.copies import part_count
from pipeline.stages.exchange import Exchange, for_each_part, with_parts


class CountOverlap(beam.PTransform):
    """Returns one dict, by split. A split with no such row is left out."""

    def __init__(self, context: Context, census: beam.PCollection) -> None:
        super().__init__()
        self._context, self._census = context, census

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context, config = self._context, self._context.plan.config
        by_value = config.split.method in ("hash", "time") and not config.input.is_split
        if by_value or config.dedupe:  # Equal rows then share a split, or are one row.
            return self._census | beam.Map(lambda _: {})
        return (
            chunks
            | beam.Map(identities, context, beam.pvalue.AsSingleton(self._census))
            | Exchange(context)
            | for_each_part(shared, context.plan.train)
            | beam.CombineGlobally(added)
        )


def identities(chunk: Chunk, context: Context, census: Census) -> pa.Table:
    if "rows" not in (ledger := chunk.ledger.table()).column_names:
        ledger = ledger.append_column("rows", pa.repeat(1, len(ledger)))
    groups = ledger.group_by(["id0", "id1", "split"], use_threads=False)
    counts = groups.aggregate([("rows", "sum")])
    parts = part_count(census.rows.total(), context)
    return with_parts(counts, hashing.scaled(counts["id0"].to_numpy(), parts))


def shared(table: pa.Table, train: str) -> Iterator[dict[str, int]]:
    in_train = pc.field("split") == train
    others = table.filter(~in_train).join(
        table.filter(in_train), ["id0", "id1"], join_type="left semi", use_threads=False
    )
    sums = others.group_by("split", use_threads=False).aggregate([("rows_sum", "sum")])
    yield {row["split"]: row["rows_sum_sum"] for row in sums.to_pylist()}


def added(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    return dict(sum(map(Counter, counts), Counter()))
