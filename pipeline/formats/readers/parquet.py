"""Parquet. A field of a struct is a column with a dotted name."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from pipeline.errors import DataError
from pipeline.formats.readers.base import Block, Cells, Reader
from pipeline.formats.sources import Source
from pipeline.names import tidy
from pipeline.runtime.scratch import Blob
from transforms import arrays

_MAX_BATCH_ROWS = 512
"""Nothing tells beforehand how long the strings are that a few dictionary indices stand for."""


@dataclass(frozen=True)
class Parquet(Reader):
    """A block is a run of row groups, which is read a bounded number of bytes at a time."""

    suffixes = (".parquet", ".pq")
    typed = is_compressed = True

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        with _opened(source) as file:
            metadata = file.metadata
        first, line, rows, held = 0, 1, 0, 0
        for index in range(metadata.num_row_groups):
            group = metadata.row_group(index)
            # Dictionary encoding hides most of a table's size from its metadata.
            held += max(group.total_byte_size, 12 * group.num_rows * group.num_columns)
            rows += group.num_rows
            if held >= size or index == metadata.num_row_groups - 1:
                batch_rows = min(max(1, rows * size // max(held, 1)), _MAX_BATCH_ROWS)
                yield Block(source, line, detail=(range(first, index + 1), batch_rows, size))
                first, line, rows, held = index + 1, line + rows, 0, 0

    def read(self, block: Block) -> Iterator[Cells]:
        (groups, batch_rows, size), line = block.detail, block.first_line
        with _opened(block.source) as file:
            batches = file.iter_batches(batch_rows, groups, use_threads=False)
            schema = pa.schema(map(_decoded, file.schema_arrow))
            decoded = (batch.cast(schema) for batch in batches)
            for table in map(flattened, _regrouped(decoded, size)):
                names = [tidy(name) for name in table.column_names]
                positions = self.match(block.source, names)
                positions.pop("__index_level_0__", None)  # The row numbers that pandas adds.
                columns = {name: table.column(position) for name, position in positions.items()}
                yield Cells(block.source, pa.table(columns), line + np.arange(len(table)))
                line += len(table)


def flattened(table: pa.Table) -> pa.Table:
    """Makes a column of each field of a struct, at any depth."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _regrouped(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """Joins batches into tables that take about `size` bytes."""
    held: list[pa.RecordBatch] = []
    held_bytes = 0
    for batch in batches:
        held.append(batch)
        held_bytes += batch.get_total_buffer_size()
        if held_bytes >= size:
            yield pa.Table.from_batches(held).combine_chunks()
            held, held_bytes = [], 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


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
        yield pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
