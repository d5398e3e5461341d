"""Writes the wire formats: Protocol Buffers' fields, Examples, and TFRecord's frames.

A `put_` kernel writes its rows end to end into `out`, which the caller has made large enough.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from google_crc32c import _crc32c
from numpy.typing import NDArray

from pipeline.kernels.compiling import helper, kernel

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]

BYTES_LIST, FLOAT_LIST, INT64_LIST = 1, 2, 3
"""The numbers of the fields of a `tf.train.Feature`."""
FRAME_BYTES = 16

CRC32C = ctypes.CDLL(_crc32c.__file__).crc32c_value
CRC32C.argtypes, CRC32C.restype = (ctypes.c_size_t, ctypes.c_size_t), ctypes.c_uint32


class Columns(NamedTuple):
    """The features of some rows. Each array but the first three has an entry for each feature.

    Attributes:
        ints: The values of all int64 features, end to end.
        encoded: The bytes of all other features' values, end to end.
        bounds: The bounds between the rows of all features of varying length, end to end.
        starts: Where the feature's values start in `ints` or `encoded`.
        widths: How many values or bytes each row has, or -1 if that varies.
        bounds_starts: Where the feature's bounds start, if it varies.
        keys: The features' names as fields, end to end, with `key_bounds` between them.
    """

    ints: Ints
    encoded: Bytes
    bounds: Ints
    kinds: Ints
    starts: Ints
    widths: Ints
    bounds_starts: Ints
    keys: Bytes
    key_bounds: Ints


@helper
def _varint_size(value: int) -> int:
    size, rest = 1, np.uint64(value) >> np.uint64(7)
    while rest:
        size, rest = size + 1, rest >> np.uint64(7)
    return size


@helper
def _field_size(size: int) -> int:
    return 1 + _varint_size(size) + size


@helper
def _put_varint(out: Bytes, at: int, value: int) -> int:
    """Writes seven bits to a byte, and returns where the next byte goes."""
    rest = np.uint64(value)
    while rest >= np.uint64(0x80):
        out[np.uint64(at)] = rest | np.uint64(0x80)
        at, rest = at + 1, rest >> np.uint64(7)
    out[np.uint64(at)] = rest
    return at + 1


@helper
def _put_header(out: Bytes, at: int, number: int, size: int) -> int:
    """Writes what precedes `size` bytes of a length-delimited field."""
    out[np.uint64(at)] = number << 3 | 2
    return _put_varint(out, at + 1, size)


@helper
def _put_bytes(out: Bytes, at: int, source: Bytes, start: int, stop: int) -> int:
    for offset in range(stop - start):  # An unsigned index needs no test for a negative one.
        out[np.uint64(at + offset)] = source[np.uint64(start + offset)]
    return at + stop - start


@helper
def _values_of(columns: Columns, feature: int, row: int) -> tuple[int, int, int]:
    """Returns where a row's values start and stop, and how many bytes they take in the record."""
    start, width = columns.starts[feature], columns.widths[feature]
    if width >= 0:
        start, stop = start + row * width, start + (row + 1) * width
    else:
        bound = columns.bounds_starts[feature] + row
        start, stop = start + columns.bounds[bound], start + columns.bounds[bound + 1]
    if columns.kinds[feature] != INT64_LIST:
        return start, stop, stop - start
    size = 0
    for position in range(start, stop):
        size += _varint_size(columns.ints[np.uint64(position)])
    return start, stop, size


@helper
def _list_size(kind: int, values_size: int) -> int:
    """Numbers are packed into one field, which is left out if there are none."""
    return _field_size(values_size) if values_size and kind != BYTES_LIST else values_size


@kernel
def measure_features(columns: Columns, sizes: Ints) -> None:
    """Sets the size of each row's `Features`, or of its one `Feature` if there are no keys."""
    sizes[:] = 0
    for feature in range(len(columns.kinds)):
        key_size = columns.key_bounds[feature + 1] - columns.key_bounds[feature]
        for row in range(len(sizes)):
            values_size = _values_of(columns, feature, row)[2]
            size = _field_size(_list_size(columns.kinds[feature], values_size))
            sizes[row] += _field_size(key_size + _field_size(size)) if key_size else size


@kernel
def put_features(columns: Columns, sizes: Ints, out: Bytes) -> None:
    """Writes what `measure_features` has measured, each row's as field 1 of a message."""
    at = 0
    for row in range(len(sizes)):
        at = _put_header(out, at, 1, sizes[row])
        for feature in range(len(columns.kinds)):
            kind = columns.kinds[feature]
            start, stop, values_size = _values_of(columns, feature, row)
            list_size = _list_size(kind, values_size)
            key_start, key_stop = columns.key_bounds[feature], columns.key_bounds[feature + 1]
            if key_stop > key_start:
                feature_size = _field_size(list_size)
                at = _put_header(out, at, 1, key_stop - key_start + _field_size(feature_size))
                at = _put_bytes(out, at, columns.keys, key_start, key_stop)
                at = _put_header(out, at, 2, feature_size)
            at = _put_header(out, at, kind, list_size)
            if list_size > values_size:
                at = _put_header(out, at, 1, values_size)
            if kind == INT64_LIST:
                for position in range(start, stop):
                    at = _put_varint(out, at, columns.ints[np.uint64(position)])
            else:
                at = _put_bytes(out, at, columns.encoded, start, stop)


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
