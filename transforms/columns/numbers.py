"""Floats, whole numbers and bools."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.columns import decimals
from transforms.columns.arrays import Mask
from transforms.columns.base import ColumnType, Constant, Parser
from transforms.lazy import Tensor, tf

_NAN_BITS = 0x7FF8 << 48


class Number(ColumnType):
    """A type whose constants the config gives as numbers."""

    default_op: ClassVar[dict[str, Any]] = {"op": "z_score"}

    def constant(self, given: Constant, zone: str | None = None) -> Constant:
        if isinstance(given, str):
            raise ValueError(f"`fill` is mean, median or a number here, not {given!r}")
        return given


class Float(Number):
    """A number whose raw tensor is float32, with NaN for a missing value."""

    name = parser = "float"
    dtype = "float32"
    is_fractional = True

    @property
    def wide(self) -> ColumnType:
        return WideFloat()

    def to_raw(self, values: pa.Array) -> pa.Array:
        return values.cast(pa.float32())

    def is_rounded(self, values: pa.Array) -> Mask:
        exact = values.to_numpy()
        is_small_and_whole = (exact == np.rint(exact)) & (np.abs(exact) < 2**24)
        rounded = ~(is_small_and_whole | np.isnan(exact))
        rounded[rounded] = self.numbers(values.filter(rounded)) != exact[rounded]
        return rounded

    def rounding_step(self, magnitude: float) -> float:
        return magnitude * 2**-24

    def numbers(self, values: pa.Array, *, rounded: bool = False) -> NDArray[np.float64]:
        raw = self.to_raw(values).to_numpy()
        return raw.astype(np.float64) if rounded else decimals.parsed_as_written(raw)

    def exact(self, raw: Tensor) -> Tensor:
        return decimals.as_written(raw)

    def from_exact(self, values: Tensor) -> Tensor:
        return tf.cast(values, tf.float32)

    def as_exact_numbers(self, raw: Tensor) -> Tensor:
        return self.as_numbers(self.exact(raw))


class Float64(Number):
    """A float64. Its raw tensor holds the bits as int64.

    tf.Transform allows no float64 among a graph's inputs and outputs.
    """

    name = "float64"
    parser: ClassVar[Parser] = "float64"
    dtype = "int64"
    default_op: ClassVar = {"op": "keep"}
    is_fractional = is_encoded = True

    @property
    def missing_value(self) -> int:
        return _NAN_BITS

    def exact(self, raw: Tensor) -> Tensor:
        return tf.bitcast(raw, tf.float64)

    def from_exact(self, values: Tensor) -> Tensor:
        return tf.bitcast(values, tf.int64)

    def is_missing(self, raw: Tensor) -> Tensor:
        return tf.math.is_nan(self.exact(raw))

    def as_raw(self, value: Any) -> Tensor:
        return self.from_exact(tf.constant(value, tf.float64))

    def as_numbers(self, raw: Tensor) -> Tensor:
        return super().as_numbers(self.exact(raw))

    def decode(self, stored: Tensor, fitted: Mapping[str, Any]) -> Tensor:
        return self.exact(stored)


class WideFloat(Float64):
    """A `float` with the raw tensor of a float64. A record still holds it as float32."""

    name = parser = "float"
    default_op: ClassVar = Float.default_op
    is_encoded = False

    @property
    def narrow(self) -> ColumnType:
        return Float()


class Int(Number):
    """An int64. The smallest int64 stands for a missing value, so a file may not hold it."""

    name = "int"
    parser: ClassVar[Parser] = "int"
    dtype = "int64"
    has_storable_gaps = False

    def as_raw(self, value: Any) -> Tensor:
        return super().as_raw(round(value))


class Bool(Int):
    """0 or 1."""

    name = parser = "bool"
    default_op: ClassVar = {"op": "keep", "fill": 0}
