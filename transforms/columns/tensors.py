"""Moves values between Arrow, tensors and NumPy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.columns import arrays
from transforms.columns.base import MISSING_BY_DTYPE
from transforms.columns.raw_column import RawColumn
from transforms.lazy import Tensor, tf

MAX_NUMBER_LENGTH = 30
"""The most characters that `tf.strings.to_number` reads as a float."""


@dataclass(frozen=True)
class Lists:
    """Rows of unequal length: row `i` is `items[bounds[i]:bounds[i + 1]]`.

    The items are a NumPy array, or in a group of rows may be `Lists` themselves.
    """

    items: Any
    bounds: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        """How many items each row has."""
        return np.diff(self.bounds)

    def __getitem__(self, rows: NDArray[np.int64] | slice) -> "Lists":
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            bounds = self.bounds[start : stop + 1]
            return Lists(self.items[bounds[0] : bounds[-1]], bounds - bounds[0])
        lengths = self.lengths[rows]
        bounds = np.append(0, lengths.cumsum())
        positions = np.arange(bounds[-1]) + np.repeat(self.bounds[rows] - bounds[:-1], lengths)
        return Lists(self.items[positions], bounds)

    def rows(self) -> NDArray[np.object_]:
        """Returns an array of arrays."""
        return np.fromiter(np.split(self.items, self.bounds[1:-1]), object, len(self))


Values = NDArray[Any] | Lists


def raw_tensor(parsed: pa.Array | pa.ChunkedArray, column: RawColumn) -> Tensor:
    """Returns a column's parsed values as its raw tensor."""
    return from_arrow(column.to_raw(parsed), column.spec)


def from_arrow(array: pa.Array | pa.ChunkedArray, spec: Any) -> Tensor:
    """Returns raw values as the tensor of `spec`. Arrow holds a matrix as one flat list."""
    array = arrays.flat(array)
    if not pa.types.is_list(array.type):
        return from_flat(array)
    is_ragged = isinstance(spec, tf.RaggedTensorSpec)
    items = tf.reshape(from_flat(array.flatten()), [-1, *spec.shape[1 + is_ragged :]])
    if not is_ragged:
        return items
    offsets = array.offsets.to_numpy().astype(np.int64)
    bounds = (offsets - offsets[0]) // spec.shape[2:].num_elements()
    return tf.RaggedTensor.from_row_splits(items, bounds, validate=False)


def as_bits(array: pa.Array) -> pa.Array:
    """Returns float64 as the bit patterns that the graph takes, and other types as they are."""
    return array.view(pa.int64()) if array.type == pa.float64() else array


def to_numpy(values: Tensor) -> Values:
    """Returns a dense tensor as an array, and a ragged or sparse one as `Lists`."""
    if isinstance(values, tf.SparseTensor):
        values = tf.RaggedTensor.from_sparse(values)
    if isinstance(values, tf.RaggedTensor):
        return Lists(to_numpy(values.values), values.row_splits.numpy())
    return values.numpy()


def from_numpy(values: Values) -> Tensor:
    """Undoes `to_numpy`."""
    if isinstance(values, Lists):
        return tf.RaggedTensor.from_row_splits(
            from_numpy(values.items), values.bounds, validate=False
        )
    return tf.constant(values, tf.string if values.dtype == object else None)


def to_column(values: Values, *, is_text: bool = True) -> pa.Array:
    """Returns values as an Arrow column, with a level of lists for each further axis."""
    if isinstance(values, Lists):
        return arrays.listed(to_column(values.items, is_text=is_text), values.bounds)
    if values.ndim > 1:
        rows, size, *rest = values.shape
        items = to_column(values.reshape(rows * size, *rest), is_text=is_text)
        return arrays.listed(items, np.arange(rows + 1) * size)
    if values.dtype != object:
        return pa.array(values)
    return pa.array(values, pa.string() if is_text else pa.binary())


def shape_of(values: Any) -> list[int | None]:
    """Returns the shape of one row of a tensor or of its spec, with None for a list's length."""
    return values.shape.as_list()[1:]


def in_shape(parsed: Tensor, shape: Sequence[Any]) -> Tensor:
    """Gives rows their `shape`, if they were parsed as flat lists."""
    if not isinstance(parsed, tf.RaggedTensor) or list(shape) == [None]:
        return parsed
    if None not in shape:
        return tf.reshape(parsed.values, [-1, *shape])
    items, bounds = tf.reshape(parsed.values, [-1, *shape[1:]]), parsed.row_splits
    return tf.RaggedTensor.from_row_splits(items, bounds // math.prod(shape[1:]))


def row_count(values: Tensor) -> Tensor:
    """Returns the size of a dense or ragged batch."""
    return values.nrows() if isinstance(values, tf.RaggedTensor) else tf.shape(values, tf.int64)[0]


def all_missing(spec: Any, rows: Tensor) -> Tensor:
    """Returns a raw tensor for a column that was left out."""
    missing = tf.constant(MISSING_BY_DTYPE[spec.dtype.name], spec.dtype)
    if isinstance(spec, tf.RaggedTensorSpec):
        items = tf.fill([0, *spec.shape[2:]], missing)
        return tf.RaggedTensor.from_row_splits(items, tf.zeros([rows + 1], tf.int64))
    return tf.fill(tf.stack([rows, *spec.shape[1:]]), missing)


def to_arrow(vector: Tensor) -> pa.Array:
    """Converts a vector of numbers or strings to an Arrow array, and a ragged tensor to lists."""
    if isinstance(vector, tf.RaggedTensor):
        return arrays.listed(to_arrow(vector.values), vector.row_splits.numpy())
    if vector.dtype != tf.string:
        return pa.array(vector.numpy())
    # Joined into one long string, the values need no Python object each.
    bounds = arrays.bounds_of(tf.strings.length(vector).numpy())
    return arrays.cut(tf.strings.reduce_join(vector).numpy(), bounds).cast(pa.string())


def from_flat(array: pa.Array) -> Tensor:
    """Converts an Arrow array of scalars to a vector."""
    if pa.types.is_dictionary(array.type):
        if len(array.dictionary) >= len(array):
            return from_flat(array.dictionary_decode())
        # Strings reach TensorFlow only as Python objects, so only the distinct ones are converted.
        return tf.gather(from_flat(array.dictionary), array.indices.to_numpy())
    if pa.types.is_string(array.type) or pa.types.is_binary(array.type):
        return tf.constant(array.cast(pa.binary()).to_numpy(zero_copy_only=False), tf.string)
    return tf.constant(as_bits(array).to_numpy())


def lower_bounds(keys: np.ndarray, values: Tensor) -> Tensor:
    """As `tf.searchsorted` on two vectors, in a third of its ops. Each op takes time to trace."""
    found = tf.raw_ops.LowerBound(
        sorted_inputs=keys[None], values=tf.expand_dims(values, 0), out_type=tf.int64
    )
    return tf.squeeze(found, [0])
