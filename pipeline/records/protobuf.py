"""Protocol Buffers' wire format, for a whole column of messages at once."""

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.records.padded import Padded
from transforms.columns import arrays

MAX_VARINT_BYTES = 10


def varint(value: int) -> bytes:
    """Encodes one number that is not negative, seven bits to a byte."""
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def field_header(number: int, size: int) -> bytes:
    """Returns what precedes `size` bytes of a length-delimited field."""
    return varint(number << 3 | 2) + varint(size)


def padded_varints(values: NDArray[np.int64]) -> Padded:
    """Encodes each value of a flat array as a row of a matrix. A negative value takes ten bytes."""
    unsigned = values.view(np.uint64)
    width = len(varint(int(unsigned.max(initial=0))))
    if width == 1:
        return Padded(values.astype(np.uint8)[:, None])
    groups, sizes = np.empty((len(values), width), np.uint8), np.ones(len(values), np.uint8)
    for position in range(width - 1):
        low, unsigned = unsigned.astype(np.uint8), unsigned >> np.uint64(7)
        has_more = (unsigned != 0).view(np.uint8)
        groups[:, position] = low | has_more << 7
        sizes += has_more
    groups[:, -1] = unsigned
    return Padded(groups, sizes)


def varints(values: NDArray[np.int64]) -> pa.BinaryArray:
    """Encodes each value of a flat array."""
    padded = padded_varints(values)
    groups, sizes = padded.matrix, padded.sizes
    if not padded.has_padding:
        return arrays.rows_as_bytes(groups)
    is_used = np.tri(MAX_VARINT_BYTES, groups.shape[1], dtype=bool).take(sizes - 1, axis=0)
    return arrays.cut(groups.reshape(-1)[is_used.reshape(-1)], arrays.bounds_of(sizes))


def headers(sizes: NDArray[np.integer], header: Callable[[int], bytes]) -> pa.Array | pa.Scalar:
    """Returns `header(size)` for each row, calling it only once for each distinct size."""
    low, high = int(sizes.min()), int(sizes.max())
    if low == high:
        return pa.scalar(header(low))
    if high - low < 16:
        return pa.array([header(size) for size in range(low, high + 1)]).take(sizes - low)
    encoded = pa.array(sizes).dictionary_encode()
    return pa.array(map(header, encoded.dictionary.to_pylist()), pa.binary()).take(encoded.indices)


def as_field(values: pa.BinaryArray, number: int = 1) -> pa.BinaryArray:
    """Returns each value as a length-delimited field."""
    if not len(values):
        return values
    prefixes = headers(arrays.lengths_of(values), functools.partial(field_header, number))
    return pc.binary_join_element_wise(prefixes, values, b"")
