"""The hashes that an output keeps of its rows, so that appended rows can be compared with them."""

import io
from collections.abc import Iterator

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.context import Context
from pipeline.output import layout
from pipeline.output.publishing import swap
from pipeline.planning.plan import Plan
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.row_counts import RowCounts
from pipeline.runtime import exactly_once as once
from pipeline.runtime import storage


def hashed_columns(plan: Plan) -> list[str]:
    """Returns the columns of the row index that `dedupe` or the count of leaks will need."""
    if plan.obstacle_to_appending:
        return []
    for_dedupe = ["key0", "key1"] if plan.config.dedupe else []
    return for_dedupe + ([*plan.overlaps, "split", "rows"] if plan.overlaps else [])


def stage_hashes(chunk: Chunk, context: Context) -> RowCounts:
    """Stages the file for one chunk."""
    table, file = chunk.read_index().select(hashed_columns(context.plan)), io.BytesIO()
    pq.write_table(table, file, use_dictionary=["split", "rows"], write_statistics=False)
    path = f"{layout.ROW_HASHES}/{chunk.number:016x}.parquet"
    return RowCounts(files=[context.staging.put(path, file.getvalue())])


class EarlierRows(beam.PTransform):
    """Yields the tables of the output that the job appends to."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        paths = begin | once.Impulse() | once.Start() | once.FlatMap(hash_files, self._context)
        return paths | once.Spread() | once.Map(read_hashes)


def hash_files(_: bytes, context: Context) -> Iterator[str]:
    """Yields the path of each table."""
    for name in swap.appended_to(context.staging).files:
        if name.startswith(f"{layout.ROW_HASHES}/"):
            yield storage.join(context.staging.output, name)


def read_hashes(path: str) -> pa.Table:
    """Returns one table."""
    return pq.read_table(pa.BufferReader(storage.read(path)), use_threads=False)
