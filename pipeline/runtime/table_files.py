"""How a table is stored in scratch: as an Arrow stream, shrunk wherever shrinking is cheap.

Writing a new page of a file takes longer than most steps spend on the data in that page.

- A dictionary keeps only the values that are in use, and its indices get the narrowest type.
- A column of hashes that equals an earlier column is left out.
- A table that is mostly 64-bit integers is compressed, since few of their bits vary.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from pipeline import kernels
from transforms.columns import arrays

_COPY_OF = b"copy of"
_WIDE_INTEGERS = pa.int64(), pa.uint64()
_COMPRESSED = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)
_ON_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)

_Change = Callable[[pa.DictionaryArray], pa.DictionaryArray]


def serialized(table: pa.Table) -> tuple[pa.Buffer, int]:
    """Returns a table's bytes, and about how much memory the table takes when read back."""
    table = _with_dictionaries(table, _narrowed)
    chunks = (chunk for column in table.columns for chunk in column.chunks)
    integer_bytes = sum(map(_integer_bytes, chunks))
    table_bytes = table.nbytes
    options = _COMPRESSED if 2 * integer_bytes > table_bytes else None
    table = _without_copies(table)
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema, options=options) as writer:
        writer.write_table(table)
    return stream.getvalue(), table_bytes


def parsed(data: bytes) -> pa.Table:
    """Undoes `serialized`."""
    table = pa.ipc.open_stream(data, options=_ON_ONE_THREAD).read_all()
    for position, field in enumerate(table.schema):
        if field.metadata:
            table = table.set_column(position, field.name, table[field.metadata[_COPY_OF].decode()])
    return _with_dictionaries(table, _widened)


def _without_copies(table: pa.Table) -> pa.Table:
    originals: list[str] = []
    for position, field in enumerate(table.schema):
        if field.type != pa.uint64():
            continue
        if equal_names := [name for name in originals if table[name].equals(table[field.name])]:
            blank = pa.field(field.name, pa.null(), metadata={_COPY_OF: equal_names[0]})
            table = table.set_column(position, blank, pa.nulls(len(table)))
        else:
            originals.append(field.name)
    return table


def _integer_bytes(array: pa.Array) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_integer_bytes, array.flatten()))
    if arrays.is_list(array.type):
        return _integer_bytes(array.flatten())
    return 8 * len(array) if array.type in _WIDE_INTEGERS else 0


def _narrowed(array: pa.DictionaryArray) -> pa.DictionaryArray:
    indices, values = array.indices.cast(pa.int32()).to_numpy(), array.dictionary
    new_indices, used = np.zeros(len(values), np.int32), np.empty(len(values), np.int32)
    count = kernels.moves.renumber(indices, new_indices, used)
    narrow = np.empty(len(indices), np.min_scalar_type(count))
    kernels.moves.take(new_indices, indices, narrow)
    values = values if count == len(values) else values.take(used[:count])
    return pa.DictionaryArray.from_arrays(narrow, values, safe=False)


def _widened(array: pa.DictionaryArray) -> pa.DictionaryArray:
    indices = array.indices.to_numpy().astype(np.int32)
    return pa.DictionaryArray.from_arrays(indices, array.dictionary, safe=False)


def _with_dictionaries(table: pa.Table, change: _Change) -> pa.Table:
    if not any(map(_has_dictionary, table.schema.types)):
        return table
    columns = [
        _changed(arrays.flat(column), change) if _has_dictionary(column.type) else column
        for column in table.columns
    ]
    return pa.Table.from_arrays(columns, table.column_names)


def _changed(array: pa.Array, change: _Change) -> pa.Array:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return change(array)
    if pa.types.is_struct(kind):
        fields = [_changed(field, change) for field in array.flatten()]
        return pa.StructArray.from_arrays(fields, kind.names)
    if pa.types.is_fixed_size_list(kind):
        return pa.FixedSizeListArray.from_arrays(_changed(array.flatten(), change), kind.list_size)
    return array


def _has_dictionary(kind: pa.DataType) -> bool:
    children = (kind.field(position).type for position in range(kind.num_fields))
    return pa.types.is_dictionary(kind) or any(map(_has_dictionary, children))
