"""Protocol Buffers' length-delimited fields, for a whole column of messages at once."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms import kernels
from transforms.columns import arrays
from transforms.columns.arrays import Ints


def as_field(values: pa.BinaryArray, number: int = 1) -> pa.BinaryArray:
    """Returns each value as a length-delimited field."""
    data, sizes = pieces_of(values)
    return fields(sizes, lambda out: kernels.wire.put_fields(data, sizes, number, out))


def fields(sizes: Ints, write: Callable[[NDArray[np.uint8]], None]) -> pa.BinaryArray:
    """Returns the fields that a kernel writes, given the size of each without its header."""
    offsets = np.empty(len(sizes) + 1, np.int64)
    kernels.wire.field_offsets(sizes, offsets)
    write(out := arrays.new_bytes(offsets[-1] + kernels.wire.SPARE_BYTES))
    return arrays.cut(out, offsets)


def pieces_of(values: pa.BinaryArray) -> tuple[NDArray[np.uint8], Ints]:
    """Returns the values' bytes end to end, and the size of each."""
    data = arrays.read_only(np.frombuffer(arrays.joined(values), np.uint8))
    return data, arrays.lengths_of(values).astype(np.int64)
