"""The hashes that an output keeps of its rows, so that appended rows can be compared with them."""

import io
from collections.abc import Iterator

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.output import layout
from pipeline.output.publish import swap
from pipeline.plan.context import PrepareContext
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.row_counts import RowCounts
from pipeline.runtime import checked, storage


def stage_hashes(chunk: Chunk, context: PrepareContext) -> RowCounts:
    """Stages a Parquet file with the hashes of one chunk's rows."""
    table, file = chunk.read_index().select(context.plan.stored_hashes), io.BytesIO()
    pq.write_table(table, file, use_dictionary=["split", "rows"], write_statistics=False)
    path = f"{layout.ROW_HASHES}/{chunk.number:016x}.parquet"
    return RowCounts(files=[context.destination.put(path, file.getvalue())])


class EarlierRows(beam.PTransform):
    """Yields the tables of row hashes of the output that the job appends to."""

    def __init__(self, context: PrepareContext) -> None:
        super().__init__()
        self._context = context

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        paths = (
            begin | checked.Impulse() | checked.Start() | checked.FlatMap(hash_files, self._context)
        )
        return paths | checked.Spread() | checked.Map(read_hashes)


def hash_files(_: bytes, context: PrepareContext) -> Iterator[str]:
    """Yields the path of each of the output's files of row hashes."""
    for name in swap.appended_to(context.destination).files:
        if name.startswith(f"{layout.ROW_HASHES}/"):
            yield storage.join(context.destination.output, name)


def read_hashes(path: str) -> pa.Table:
    """Reads one file of row hashes."""
    return pq.read_table(pa.BufferReader(storage.read(path)), use_threads=False)
