"""Parquet. A field of a struct is a column with a dotted name."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from pipeline.errors import DataError
from pipeline.input.arrow_types import is_unnamed_index, plain
from pipeline.input.readers.base import Block, Cells, Reader
from pipeline.input.sources import Source
from pipeline.input.structs import flattened
from pipeline.rows.column_names import tidy
from pipeline.runtime.batching import batched_by_bytes
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays

_MAX_BATCH_ROWS = 512
"""Batches are small, because a few dictionary indices may stand for strings of any length."""


@dataclass(frozen=True)
class Parquet(Reader):
    """A block is a run of row groups, which is read a bounded number of bytes at a time."""

    suffixes = (".parquet", ".pq")
    typed = is_compressed = True

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        with _opened(source) as file:
            metadata = file.metadata
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        first, line = 0, 1
        for run in batched_by_bytes(groups, _estimated_bytes, size):
            rows, run_bytes = sum(group.num_rows for group in run), sum(map(_estimated_bytes, run))
            batch_rows = min(max(1, rows * size // max(run_bytes, 1)), _MAX_BATCH_ROWS)
            yield Block(source, line, detail=(range(first, first + len(run)), batch_rows, size))
            first, line = first + len(run), line + rows

    def read(self, block: Block) -> Iterator[Cells]:
        (groups, batch_rows, size), line = block.detail, block.first_line
        with _opened(block.source) as file:
            batches = file.iter_batches(batch_rows, groups, use_threads=False)
            schema = pa.schema(map(_decoded, file.schema_arrow))
            categorical = _categorical_columns(file.schema_arrow)
            decoded = (batch.cast(schema) for batch in batches)
            for run in batched_by_bytes(decoded, pa.RecordBatch.get_total_buffer_size, size):
                table = flattened(pa.Table.from_batches(run).combine_chunks())
                names = [tidy(name) for name in table.column_names]
                positions = self.match(block.source, names)
                columns = {
                    name: plain(name, arrays.flat(table.column(position)))
                    for name, position in positions.items()
                    if not is_unnamed_index(name) or name in (self.columns or ())
                }
                lines = line + np.arange(len(table))
                yield Cells(block.source, pa.table(columns), lines, categorical=categorical)
                line += len(table)


def _estimated_bytes(group: pyarrow.parquet.RowGroupMetaData) -> int:
    """Estimates a row group's decoded size, most of which dictionary encoding can hide."""
    return max(group.total_byte_size, 12 * group.num_rows * group.num_columns)


def _categorical_columns(schema: pa.Schema) -> tuple[str, ...]:
    """Returns the Categoricals of pandas. Parquet stores one of numbers as plain numbers."""
    described = (schema.pandas_metadata or {}).get("columns", ())
    return tuple(
        tidy(str(column.get("name")))
        for column in described
        if column.get("pandas_type") == "categorical"
    )


def _decoded(field: pa.Field) -> pa.Field:
    """Returns a field without dictionaries, whose indices could overflow when they are joined."""
    kind = field.type
    if pa.types.is_dictionary(kind):
        return field.with_type(kind.value_type)
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_decoded, kind)))
    if arrays.is_list(kind) and (item := _decoded(kind.value_field)) != kind.value_field:
        return field.with_type(pa.list_(item))
    return field


@contextlib.contextmanager
def _opened(source: Source) -> Iterator[pyarrow.parquet.ParquetFile]:
    if source.compression:
        raise DataError(f"{source.path} must be decompressed first: Parquet is read by seeking.")
    with source.open() as file:
        # Spark's INT96 times would wrap around before 1677 and after 2262 as nanoseconds.
        yield pyarrow.parquet.ParquetFile(
            file, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
