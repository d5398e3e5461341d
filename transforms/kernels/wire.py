"""Writes the wire formats: Protocol Buffers' fields, Examples, and TFRecord's frames.

A `put_` kernel writes its rows end to end into `out`, which the caller has made large enough.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from google_crc32c import _crc32c
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from transforms.kernels.compiling import helper, kernel

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]

BYTES_LIST, FLOAT_LIST, INT64_LIST = 1, 2, 3
"""The numbers of the fields of a `tf.train.Feature`."""
FRAME_BYTES = 16
SPARE_BYTES = 8
"""A kernel may write this far past the end of its rows, since it writes whole words."""

CRC32C = ctypes.CDLL(_crc32c.__file__).crc32c_value
CRC32C.argtypes, CRC32C.restype = (ctypes.c_size_t, ctypes.c_size_t), ctypes.c_uint32


class Columns(NamedTuple):
    """The features of some rows.

    Attributes:
        ints: The values of all int64 features, end to end.
        encoded: The bytes of all other features' values, end to end.
        bounds: The bounds between the rows of all features of varying length, end to end.
        layouts: A row for each feature, with the fields of `Layout`.
        keys: A row of words for each feature, which hold its name as a field.
    """

    ints: Ints
    encoded: Bytes
    bounds: Ints
    layouts: Ints
    keys: NDArray[np.uint64]


class Layout(NamedTuple):
    """Where a feature is in `Columns`.

    Attributes:
        start: Where its values start in `ints` or `encoded`.
        width: How many values or bytes each row has, or -1 if that varies.
        bounds_start: Where its bounds start, if the width varies.
        key_size: The bytes of its name as a field, or 0 for a `Feature` outside a map.
    """

    kind: int
    start: int
    width: int
    bounds_start: int
    key_size: int


@helper
def _varint_size(value: int | np.uint64) -> int:
    bits: Any = 64 - np.int64(leading_zeros(np.uint64(value) | np.uint64(1)))
    return (9 * bits + 64) >> 6  # This is bits / 7, rounded up.


@helper
def _field_size(size: int) -> int:
    return 1 + _varint_size(size) + size


@helper
def _put_word(out: Bytes, at: int, word: int | np.integer) -> None:
    for offset in range(8):  # The compiler makes one store of this loop.
        out[np.uint64(at) + np.uint64(offset)] = np.uint64(word) >> np.uint64(8 * offset)


@helper
def _put_varint(out: Bytes, at: int, value: int) -> int:
    """Writes seven bits to a byte, and returns where the next byte goes."""
    rest = np.uint64(value)
    while rest >> np.uint64(28):
        out[np.uint64(at)] = rest | np.uint64(0x80)
        at, rest = at + 1, rest >> np.uint64(7)
    # The last four bytes need no branch, which the processor would often guess wrong.
    low, size = np.int64(rest), _varint_size(rest)
    spread = low & 0x7F | (low << 1) & 0x7F00 | (low << 2) & 0x7F0000 | (low << 3) & 0x7F000000
    _put_word(out, at, spread | 0x808080 >> 8 * (4 - size))
    return at + size


@helper
def _put_header(out: Bytes, at: int, number: int, size: int) -> int:
    """Writes what precedes `size` bytes of a length-delimited field."""
    out[np.uint64(at)] = number << 3 | 2
    return _put_varint(out, at + 1, size)


@helper
def _put_bytes(out: Bytes, at: int, source: Bytes, start: int, stop: int) -> int:
    if stop - start == 4:  # A loop of a known length is much faster, and this is one float.
        for offset in range(4):
            out[np.uint64(at + offset)] = source[np.uint64(start + offset)]
        return at + 4
    for offset in range(stop - start):  # An unsigned index needs no test for a negative one.
        out[np.uint64(at + offset)] = source[np.uint64(start + offset)]
    return at + stop - start


@helper
def _layout_of(columns: Columns, feature: int) -> Layout:
    fields = columns.layouts[np.uint64(feature)]
    return Layout(fields[0], fields[1], fields[2], fields[3], fields[4])


@helper
def _values_of(columns: Columns, layout: Layout, row: int) -> tuple[int, int, int]:
    """Returns where a row's values start and stop, and how many bytes they take in the record."""
    if layout.width >= 0:
        start = layout.start + row * layout.width
        stop = start + layout.width
    else:
        start = layout.start + columns.bounds[np.uint64(layout.bounds_start + row)]
        stop = layout.start + columns.bounds[np.uint64(layout.bounds_start + row + 1)]
    if layout.kind != INT64_LIST:
        return start, stop, stop - start
    if layout.width == 1:
        return start, stop, _varint_size(columns.ints[np.uint64(start)])
    size = 0
    for position in range(start, stop):
        size += _varint_size(columns.ints[np.uint64(position)])
    return start, stop, size


@helper
def _is_short(layout: Layout, values_size: int) -> bool:
    """Whether a feature's entry has all four headers, and each size in them is one byte."""
    has_all = (layout.key_size > 0) & (values_size > 0) & (layout.kind != BYTES_LIST)
    return has_all & (layout.key_size + values_size < 0x80 - 6)


@helper
def _list_size(kind: int, values_size: int) -> int:
    """Numbers are packed into one field, which is left out if there are none."""
    return _field_size(values_size) if values_size and kind != BYTES_LIST else values_size


@kernel
def measure_features(columns: Columns, sizes: Ints) -> None:
    """Sets the size of each row's `Features`, or of its one `Feature` if there are no keys."""
    sizes[:] = 0
    for feature in range(len(columns.layouts)):
        layout = _layout_of(columns, feature)
        for row in range(len(sizes)):
            values_size = _values_of(columns, layout, row)[2]
            if _is_short(layout, values_size):
                sizes[row] += layout.key_size + 8 + values_size
                continue
            size = _field_size(_list_size(layout.kind, values_size))
            sizes[row] += (
                _field_size(layout.key_size + _field_size(size)) if layout.key_size else size
            )


@helper
def _put_key(out: Bytes, at: int, key: NDArray[np.uint64], size: int) -> int:
    _put_word(out, at, key[0])
    for word in range(1, (size + 7) >> 3):
        _put_word(out, at + 8 * word, key[word])
    return at + size


@helper
def _put_headers(
    out: Bytes, at: int, layout: Layout, key: NDArray[np.uint64], values_size: int
) -> int:
    """Writes all that precedes a feature's values: its entry in the map, its key and its list."""
    kind, key_size = layout.kind, layout.key_size
    if _is_short(layout, values_size):  # The same bytes as below, several at a time.
        _put_word(out, at, 0x0A | (key_size + 6 + values_size) << 8)
        at = _put_key(out, at + 2, key, key_size)
        _put_word(out, at, 0x000A_0202_0412 + (kind << 19) + values_size * 0x0100_0100_0100)
        return at + 6
    list_size = _list_size(kind, values_size)
    if key_size:
        feature_size = _field_size(list_size)
        at = _put_header(out, at, 1, key_size + _field_size(feature_size))
        at = _put_header(out, _put_key(out, at, key, key_size), 2, feature_size)
    at = _put_header(out, at, kind, list_size)
    return _put_header(out, at, 1, values_size) if list_size > values_size else at


@kernel
def put_features(columns: Columns, sizes: Ints, out: Bytes) -> None:
    """Writes what `measure_features` has measured, each row's as field 1 of a message."""
    at = 0
    for row in range(len(sizes)):
        at = _put_header(out, at, 1, sizes[row])
        for feature in range(len(columns.layouts)):
            layout = _layout_of(columns, feature)
            start, stop, values_size = _values_of(columns, layout, row)
            at = _put_headers(out, at, layout, columns.keys[np.uint64(feature)], values_size)
            if layout.kind != INT64_LIST:
                at = _put_bytes(out, at, columns.encoded, start, stop)
            elif layout.width == 1:
                at = _put_varint(out, at, columns.ints[np.uint64(start)])
            else:
                for position in range(start, stop):
                    at = _put_varint(out, at, columns.ints[np.uint64(position)])


@kernel
def field_offsets(sizes: Ints, offsets: Ints) -> None:
    """Sets the bounds between fields of some sizes, once each has its header."""
    offsets[0] = 0
    for row in range(len(sizes)):
        offsets[row + 1] = offsets[row] + _field_size(sizes[row])


@kernel
def put_fields(data: Bytes, sizes: Ints, number: int, out: Bytes) -> None:
    """Writes each piece of `data` as a length-delimited field."""
    start = at = 0
    for size in sizes:
        at = _put_bytes(out, _put_header(out, at, number, size), data, start, start + size)
        start += size


@helper
def _put_little_endian(out: Bytes, at: int, value: int, size: int) -> int:
    for position in range(size):
        out[at + position] = value >> 8 * position
    return at + size


@helper
def _put_checksum(out: Bytes, start: int, stop: int, crc32c: Any) -> int:
    """Writes the masked checksum of `out[start:stop]` after those bytes."""
    checksum: Any = np.int64(crc32c(out.ctypes.data + np.uint64(start), stop - start))
    return _put_little_endian(out, stop, (checksum >> 15 | checksum << 17) + 0xA282EAD8, 4)


@kernel
def put_frames(data: Bytes, sizes: Ints, crc32c: Any, out: Bytes) -> None:
    """Writes each record's length, the length's checksum, the record, and its checksum."""
    start = at = 0
    for size in sizes:
        at = _put_checksum(out, at, _put_little_endian(out, at, size, 8), crc32c)
        at = _put_checksum(out, at, _put_bytes(out, at, data, start, start + size), crc32c)
        start += size
