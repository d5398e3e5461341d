"""The element that rows travel in until they are shuffled."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.rows import row_index
from pipeline.runtime.scratch import Blob, Scratch
from transforms.columns import arrays, distinct
from transforms.columns.arrays import Ints


@dataclass(frozen=True)
class Chunk:
    """Some megabytes of parsed rows.

    Attributes:
        number: An id that is unique in the job. The ids are evenly spread, like hashes.
        values: The columns that the graph reads, with their strings dictionary-encoded.
        index: Says what becomes of each row. See `pipeline.rows.row_index`.
        sort_keys: For a shape that gathers rows, the group and order of each row of `values`.
        events: For each of the plan's timelines, the key and time of each row of `values`.
        changes: Columns that replace the `index` columns of the same name.
        ranks: For each row of the `index`, the rank of its unit. None if all keep their own rank.
    """

    number: int
    values: Blob
    index: Blob
    sort_keys: Blob | None = None
    events: tuple[Blob, ...] = ()
    changes: tuple[Blob, ...] = ()
    ranks: Blob | None = None

    def read_index(self) -> pa.Table:
        """Returns the row index, with all `changes` applied."""
        index = self.index.table()
        for change in (blob.table() for blob in self.changes):
            index = row_index.replaced(
                index, change.column_names[0], arrays.plain(change.column(0))
            )
        return index

    def with_index(self, index: pa.Table, scratch: Scratch) -> "Chunk":
        """Returns a chunk with the same values and a new row index."""
        return dataclasses.replace(self, index=scratch.put(index), changes=(), ranks=None)

    def with_column(self, name: str, values: pa.Array, scratch: Scratch) -> "Chunk":
        """Returns the same rows with one column of their index replaced."""
        change = scratch.put(dictionary_encoded(pa.table({name: values})))
        return dataclasses.replace(self, changes=(*self.changes, change))


def dictionary_encoded(table: pa.Table) -> pa.Table:
    """Dictionary-encodes the string columns, so that later steps can work on distinct values."""
    columns = [
        distinct.encoded(column) if column.type == pa.string() else column
        for column in table.columns
    ]
    return pa.table(columns, table.column_names)


def packed(table: pa.Table) -> pa.StructArray:
    """Packs a table into one struct column, so that users' column names cannot clash with ours."""
    return pa.StructArray.from_arrays(list(map(arrays.flat, table.columns)), table.column_names)


def unpacked(column: pa.ChunkedArray) -> pa.Table:
    """Undoes `packed`."""
    return pa.table(column.flatten(), [field.name for field in column.type])


def bytes_of(column: pa.Array) -> Ints:
    """Returns the size in bytes of each parsed value in a column."""
    if arrays.is_list(column.type):
        items, bounds = arrays.unlisted(column)
        if arrays.is_numeric(items):
            return np.diff(bounds) * items.type.byte_width
        return arrays.sums_in_runs(bytes_of(items), bounds)
    if arrays.is_numeric(column):
        return np.full(len(column), column.type.byte_width)
    return pc.binary_length(column).to_numpy().astype(np.int64) + 4
