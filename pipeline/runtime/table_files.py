"""How a table is stored in scratch: as an Arrow stream, shrunk wherever shrinking is cheap.

Writing a new page of a file takes longer than most steps spend on the data in that page, and
compressing the page takes longer still.

- A dictionary keeps only the values that are in use, and its indices get the narrowest type.
- Integers are stored as their distances from the smallest, in the narrowest type.
- A column of hashes that equals an earlier column is left out, and so are empty strings, and
  integers that are equal or count up.
"""

import io
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from transforms.columns import arrays, distinct

_COPY_OF, _TYPE, _BASE, _STEP = b"copy of", b"type", b"base", b"step"
_INTEGERS = pa.int32(), pa.int64(), pa.uint64()
_FEW_VALUES = 256
_COMPRESSED = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)
_ON_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)

Pieces = list[bytes | pa.Buffer]
_Change = Callable[[pa.Array], pa.Array]


class _Collector(io.RawIOBase):
    """A file that keeps the buffers that it is given, and so copies nothing."""

    def __init__(self) -> None:
        self.pieces: Pieces = []

    def write(self, piece: pa.Buffer) -> int:
        self.pieces.append(piece)
        return len(piece)

    def writable(self) -> bool:
        return True


def serialized(table: pa.Table, *, compressed: bool = False) -> tuple[Pieces, int]:
    """Returns a table's bytes, and about how much memory the table takes when read back."""
    table = _without_copies(table)
    shrunk_values = sum(len(table) for field in table.schema if field.metadata)

    def shrunk(array: pa.Array) -> pa.Array:
        nonlocal shrunk_values
        smaller = _shrunk(array)
        shrunk_values += len(array) * _is_shrunk(smaller.type)
        return smaller

    table, file = _with_leaves(table, shrunk), _Collector()
    with pa.ipc.new_stream(
        file, table.schema, options=_COMPRESSED if compressed else None
    ) as writer:
        writer.write_table(table)
    stored_bytes = table.nbytes if compressed else sum(map(len, file.pieces))
    return file.pieces, stored_bytes + 8 * shrunk_values


def parsed(data: bytes) -> pa.Table:
    """Undoes `serialized`."""
    table = _with_leaves(pa.ipc.open_stream(data, options=_ON_ONE_THREAD).read_all(), _restored)
    for position, field in enumerate(table.schema):
        if field.metadata:
            table = table.set_column(position, field.name, table[field.metadata[_COPY_OF].decode()])
    return table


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


def _shrunk(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return distinct.narrowed(array)
    if len(array) < _FEW_VALUES or array.null_count:
        return array
    if array.type == pa.string() and not len(arrays.joined(array)):
        return _marked(pa.nulls(len(array)), array.type, "")
    if array.type not in _INTEGERS:
        return array
    values = array.to_numpy()
    lowest = values.min()
    span = int(values.max()) - int(lowest)
    if not span:
        return _marked(pa.nulls(len(array)), array.type, str(lowest))
    if span == len(values) - 1 and (np.diff(values) == 1).all():
        return _marked(pa.nulls(len(array)), array.type, str(lowest), step=1)
    distances = np.empty(len(values), np.min_scalar_type(span))
    if distances.itemsize == values.itemsize:
        return array
    np.subtract(values, lowest, out=distances, casting="unsafe")
    return _marked(pa.array(distances), array.type, str(lowest))


def _marked(distances: pa.Array, kind: pa.DataType, base: str, step: int = 0) -> pa.StructArray:
    """Wraps shrunk values in a struct, whose one field says how to restore them."""
    field = pa.field("", distances.type, metadata={_TYPE: str(kind), _BASE: base, _STEP: str(step)})
    return pa.StructArray.from_arrays([distances], fields=[field])


def _is_shrunk(kind: pa.DataType) -> bool:
    is_wrapper = pa.types.is_struct(kind) and kind.num_fields == 1
    return is_wrapper and _BASE in (kind.field(0).metadata or ())


def _restored(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        indices = array.indices.to_numpy().astype(np.int32)
        return pa.DictionaryArray.from_arrays(indices, array.dictionary, safe=False)
    if not _is_shrunk(array.type):
        return array
    metadata, distances = array.type.field(0).metadata, array.field(0)
    if not metadata[_BASE]:
        return arrays.cut(b"", np.zeros(len(array) + 1, np.int32)).view(pa.string())
    base = np.array(int(metadata[_BASE]), metadata[_TYPE].decode())
    if distances.null_count:
        steps = np.arange(len(array)) if int(metadata[_STEP]) else np.zeros(len(array), np.uint8)
        return pa.array(np.add(steps, base, dtype=base.dtype, casting="unsafe"))
    return pa.array(np.add(distances.to_numpy(), base, dtype=base.dtype))


def _with_leaves(table: pa.Table, change: _Change) -> pa.Table:
    """Changes the arrays that are inside a table's structs and lists, and its other columns."""
    columns = [_changed(arrays.flat(column), change) for column in table.columns]
    fields = [
        field.with_type(column.type) for field, column in zip(table.schema, columns, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _changed(array: pa.Array, change: _Change) -> pa.Array:
    kind = array.type
    if not kind.num_fields or array.null_count or _is_shrunk(kind):
        return change(array)
    if pa.types.is_struct(kind):
        fields = [_changed(array.field(position), change) for position in range(kind.num_fields)]
        return pa.StructArray.from_arrays(fields, kind.names)
    if pa.types.is_fixed_size_list(kind):
        items = _changed(arrays.fixed_items(array), change)
        return pa.FixedSizeListArray.from_arrays(items, kind.list_size)
    if pa.types.is_list(kind) and len(array):
        offsets = array.offsets.to_numpy()
        items = _changed(array.values[offsets[0] : offsets[-1]], change)
        return arrays.listed(items, offsets - offsets[0])
    return array
