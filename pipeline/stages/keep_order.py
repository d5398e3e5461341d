"""Makes buckets in the order of the files, for `shuffle: false`."""

from collections.abc import Iterator

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.stages.census import Census
from pipeline.stages.chunk import Chunk
from pipeline.stages.context import Context
from pipeline.stages.exchange import Exchange, for_each_part, with_parts
from pipeline.stages.shuffle import Bucket, encoded, value_names


class KeepOrder(beam.PTransform):
    """Single rows are still where they were read. Records of several must be brought back."""

    def __init__(self, context: Context, census: beam.PCollection) -> None:
        super().__init__()
        self._context, self._census = context, census

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context, tables = self._context, chunks | beam.Map(placed)
        if not context.plan.config.grouping:
            return tables | beam.FlatMap(buckets, context)
        parts = tables | beam.Map(by_place, context, beam.pvalue.AsSingleton(self._census))
        return parts | Exchange(context) | for_each_part(buckets, context)


def placed(chunk: Chunk) -> pa.Table:
    ledger = chunk.ledger.table()
    values = chunk.values.table().take(ledger["position"])
    names = [*map(str, range(values.num_columns)), "split", "row"]
    return pa.table([*values.columns, ledger["split"], ledger["row"]], names)


def by_place(table: pa.Table, context: Context, census: Census) -> pa.Table:
    lines = 1 + context.sizes.bucket_bytes * census.rows.total() // census.sizes.total()
    return with_parts(table, table["row"].to_numpy() // lines)


def buckets(table: pa.Table, context: Context) -> Iterator[Bucket]:
    names = value_names(context.plan)
    for split in table["split"].unique().to_pylist():
        rows = table.filter(pc.field("split") == split).sort_by("row")
        parcel = context.spool.put(encoded(pa.table(rows.columns[: len(names)], names)))
        yield Bucket(split, rows["row"][0].as_py(), len(rows), parcel)
