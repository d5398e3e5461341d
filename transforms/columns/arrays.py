"""Moves between Arrow and NumPy arrays, without copying where it can."""

import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def flat(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Returns the values as one array, without chunks."""
    if isinstance(array, pa.Array):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def mask(array: pa.Array | pa.ChunkedArray) -> Mask:
    """Returns Arrow booleans as NumPy's, with False for null."""
    return flat(array).fill_null(False).to_numpy(zero_copy_only=False)


def cut(data: bytes | NDArray[np.generic], offsets: NDArray[np.integer]) -> pa.BinaryArray:
    """Returns the pieces of `data` between neighbouring byte offsets."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def rows_as_bytes(values: NDArray[np.generic]) -> pa.BinaryArray:
    """Returns the memory of each row of a NumPy array."""
    values = np.ascontiguousarray(values)
    width = values.nbytes // max(len(values), 1)
    return cut(values.reshape(-1), np.arange(len(values) + 1) * width)


def offsets_of(array: pa.BinaryArray | pa.StringArray) -> NDArray[np.int32]:
    """Returns the offset at which each string starts, followed by the end of the last string."""
    return read_only(np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset))


def buffers_of(
    array: pa.BinaryArray | pa.StringArray,
) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Returns the bytes that hold the strings, and the strings' offsets in those bytes."""
    return read_only(np.frombuffer(array.buffers()[2] or b"", np.uint8)), offsets_of(array)


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    """Returns a read-only view. A kernel is compiled anew for each mix of such views and others."""
    view = values.view()
    view.flags.writeable = False
    return view


def new_bytes(count: int) -> NDArray[np.uint8]:
    """Returns memory of Arrow's pool, which reuses its pages where NumPy would map new ones."""
    return np.frombuffer(pa.allocate_buffer(int(count)), np.uint8)


def lengths_of(array: pa.BinaryArray | pa.StringArray) -> NDArray[np.int32]:
    """Returns each string's length in bytes."""
    return np.diff(offsets_of(array))


def joined(array: pa.BinaryArray | pa.StringArray) -> pa.Buffer:
    """Returns all the array's values, end to end."""
    if not len(array) or array.buffers()[2] is None:
        return pa.py_buffer(b"")
    offsets = offsets_of(array)
    return array.buffers()[2][int(offsets[0]) : int(offsets[-1])]


def regrouped(array: pa.BinaryArray, bounds: NDArray[np.integer]) -> pa.BinaryArray:
    """Joins the values between neighbouring bounds."""
    offsets = offsets_of(array)
    return cut(joined(array), offsets[bounds] - offsets[0])


def nullified(array: pa.Array, where: Mask) -> pa.Array:
    """Returns the array with nulls where a mask is true."""
    if not where.any():
        return array
    if not isinstance(array, pa.StringArray) or array.offset or array.null_count:
        return pc.if_else(where, None, array)
    validity = pa.py_buffer(np.packbits(~where, bitorder="little"))  # This copies no string.
    return pa.Array.from_buffers(array.type, len(array), [validity, *array.buffers()[1:]])


def is_numeric(array: pa.Array) -> bool:
    """Whether an array holds integers or floats."""
    return bool(pa.types.is_integer(array.type) or pa.types.is_floating(array.type))


def runs(*keys: NDArray[np.generic]) -> Ints:
    """Returns the bounds between runs of equal keys: the keys [7, 7, 9] give [0, 2, 3]."""
    changes = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    is_bound = np.concatenate([[True], changes, [True]])
    return np.flatnonzero(is_bound[: len(keys[0]) + 1])


def order_of(keys: NDArray[np.integer]) -> Ints:
    """Returns the stable sort order of keys that are not negative.

    The keys are cast to the smallest type that holds them, which NumPy may sort by radix.
    """
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


def ties_broken(order: Ints, bounds: Ints, tie_breakers: pa.Table) -> Ints:
    """Sorts each run of an order, between neighbouring bounds, by the columns of a table."""
    lengths = np.diff(bounds)
    is_tied = np.repeat(lengths > 1, lengths)
    if not is_tied.any():
        return order
    run_starts, rows = np.repeat(bounds[:-1], lengths)[is_tied], order[is_tied]
    tied = tie_breakers.take(rows).combine_chunks().add_column(0, "", [run_starts])
    broken = order.copy()
    broken[is_tied] = rows[
        pc.sort_indices(tied, [(name, "ascending") for name in tied.column_names])
    ]
    return broken


def positions_in_runs(bounds: Ints) -> Ints:
    """Counts up from 0 within each run: the bounds [0, 2, 5] give [0, 1, 0, 1, 2]."""
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Lists the positions in some ranges: the starts [5, 0] and lengths [2, 1] give [5, 6, 0]."""
    return np.repeat(starts, lengths) + positions_in_runs(bounds_of(lengths))


def bounds_of(lengths: NDArray[np.integer] | Mask) -> Ints:
    """Returns the bounds between runs: the lengths [2, 3] give [0, 2, 5]."""
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def sums_in_runs(values: NDArray[np.generic], bounds: Ints) -> Ints:
    """Adds up the values between neighbouring bounds."""
    return np.diff(bounds_of(values.astype(np.int64))[bounds])


def summed(table: pa.Table) -> pa.Table:
    """Groups a table by all columns but the last, and sums the last."""
    *keys, last = table.column_names
    sums = table.group_by(keys, use_threads=False).aggregate([(last, "sum")])
    # The chunks are slices of one buffer, all of which would be pickled for each.
    return sums.rename_columns(table.column_names).combine_chunks()


def is_list(kind: pa.DataType) -> bool:
    """Whether a type is any of Arrow's lists."""
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def unlisted(lists: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """Returns the items of all lists, and the bounds between the lists. A null list is empty."""
    lists = flat(lists)
    return lists.flatten(), bounds_of(pc.list_value_length(lists).fill_null(0).to_numpy())


def fixed_items(lists: pa.FixedSizeListArray) -> pa.Array:
    """As `flatten` on lists without nulls, in a tenth of its time."""
    size = lists.type.list_size
    return lists.values.slice(lists.offset * size, len(lists) * size)


def listed(items: pa.Array | pa.ChunkedArray, bounds: Ints) -> pa.ListArray:
    """Undoes `unlisted`."""
    return pa.ListArray.from_arrays(bounds.astype(np.int32), flat(items))


def items_of(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Returns the values of a column, whether or not they are in lists."""
    values = flat(values)
    return items_of(values.flatten()) if is_list(values.type) else values


def first_items(lists: pa.Array) -> pa.Array:
    """Returns each list's first item, or null if it has none."""
    items, bounds = unlisted(lists)
    return items.take(nullified(pa.array(bounds[:-1]), np.diff(bounds) == 0))


def heads(lists: pa.Array, length: int) -> pa.ListArray:
    """Cuts each list to a length."""
    items, bounds = unlisted(lists)
    lengths = np.minimum(np.diff(bounds), length)
    return listed(items.take(spans(bounds[:-1], lengths)), bounds_of(lengths))


def tails(lists: pa.Array, length: int) -> pa.ListArray:
    """Cuts each list to a length, and keeps its end."""
    items, bounds = unlisted(lists)
    lengths = np.minimum(np.diff(bounds), length)
    return listed(items.take(spans(bounds[1:] - lengths, lengths)), bounds_of(lengths))


def any_item(values: pa.Array, test: Callable[[pa.Array], Mask]) -> Mask:
    """Tells which rows pass a test, or have an item that does."""
    if not is_list(values.type):
        return test(values)
    items, bounds = unlisted(values)
    return sums_in_runs(test(items), bounds) > 0


def plain(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Returns the values as one array, without chunks or dictionary encoding."""
    values = flat(values)
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def codes(values: pa.Array | pa.ChunkedArray) -> NDArray[np.int32]:
    """Returns an integer for each value. Equal values get equal integers."""
    return flat(values).dictionary_encode().indices.to_numpy()


def map_items(values: pa.Array, function: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Applies a function to a column, or to the items of its lists."""
    if not is_list(values.type):
        return function(values)
    items, bounds = unlisted(values)
    return listed(function(items), bounds)


def composed(text: pa.StringArray) -> pa.StringArray:
    """Returns strings in Unicode's form NFC."""
    data = joined(text)
    is_ascii = np.frombuffer(data, np.uint8).max(initial=0) < 0x80
    if is_ascii or unicodedata.is_normalized("NFC", str(data, "utf-8")):
        return text
    # Arrow's `utf8_normalize` decomposes where it is asked to compose.
    encoded = text.dictionary_encode()
    distinct = [unicodedata.normalize("NFC", value) for value in encoded.dictionary.to_pylist()]
    return pa.array(distinct, pa.string()).take(encoded.indices)


def rewritten(text: pa.StringArray, rewrites: Mapping[str, str]) -> pa.StringArray:
    """Replaces each value that is a key of `rewrites`."""
    if not rewrites:
        return text
    positions = pc.index_in(text, pa.array(list(rewrites)))
    return pc.coalesce(pa.array(list(rewrites.values())).take(positions), text)
