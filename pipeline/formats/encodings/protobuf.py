"""Protocol Buffers' wire format, for a whole column of messages at once."""

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms import arrays


def varint(value: int) -> bytes:
    """Encodes one number that is not negative, seven bits to a byte."""
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def field_header(number: int, size: int) -> bytes:
    """Returns what precedes `size` bytes of a length-delimited field."""
    return varint(number << 3 | 2) + varint(size)


def varints(values: NDArray[np.int64]) -> pa.BinaryArray:
    """Encodes each value of a flat array. A negative one takes ten bytes."""
    unsigned = values.view(np.uint64)
    width = len(varint(int(unsigned.max(initial=0))))
    if width == 1:
        return arrays.rows_as_bytes(unsigned.astype(np.uint8))
    groups = np.empty((len(values), width), np.uint8)
    used = np.ones((len(values), width), np.bool_)
    sizes = np.ones(len(values), np.int32)
    for position in range(width - 1):
        low, unsigned = unsigned.astype(np.uint8), unsigned >> np.uint64(7)
        used[:, position + 1] = more = unsigned != 0
        groups[:, position] = low | more.view(np.uint8) << 7
        sizes += more
    groups[:, -1] = unsigned
    offsets = np.zeros(len(values) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    return arrays.cut(groups.reshape(-1)[used.reshape(-1)], offsets)


def headers(sizes: NDArray[np.integer], header: Callable[[int], bytes]) -> pa.Array | pa.Scalar:
    """Returns `header(size)` for each row, calling it only once for each distinct size."""
    low, high = int(sizes.min()), int(sizes.max())
    if low == high:
        return pa.scalar(header(low))
    if high - low < 16:
        return pa.array([header(size) for size in range(low, high + 1)]).take(sizes - low)
    distinct, positions = np.unique(sizes, return_inverse=True)
    return pa.array([header(size) for size in distinct.tolist()]).take(positions)


def as_field(values: pa.BinaryArray, number: int = 1) -> pa.BinaryArray:
    """Returns each value as a length-delimited field."""
    if not len(values):
        return values
    prefixes = headers(arrays.lengths_of(values), functools.partial(field_header, number))
    return pc.binary_join_element_wise(prefixes, values, b"")
