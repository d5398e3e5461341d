"""The element that rows travel in until they are shuffled."""

import dataclasses
from dataclasses import dataclass

import pyarrow as pa

from pipeline.runtime.scratch import Blob, Scratch
from transforms import arrays


@dataclass(frozen=True)
class Chunk:
    """Some megabytes of parsed rows.

    Attributes:
        number: Unique in the job, and evenly spread.
        values: The columns that the graph reads.
        index: Says what becomes of each row. See `pipeline.row_index`.
        sort_keys: For a shape that gathers rows, what places each row of `values` in its record.
    """

    number: int
    values: Blob
    index: Blob
    sort_keys: Blob | None = None

    def with_index(self, index: pa.Table, scratch: Scratch) -> "Chunk":
        """Returns the same values under another index."""
        return dataclasses.replace(self, index=scratch.put(index))


def packed(table: pa.Table) -> pa.StructArray:
    """Makes one column of a table, so that users' column names cannot clash with ours."""
    return pa.StructArray.from_arrays(list(map(arrays.flat, table.columns)), table.column_names)


def unpacked(column: pa.ChunkedArray) -> pa.Table:
    """Undoes `packed`."""
    return pa.table(column.flatten(), [field.name for field in column.type])
