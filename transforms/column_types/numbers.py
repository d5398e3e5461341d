"""Floats, whole numbers and bools."""

from collections.abc import Mapping
from typing import Any, ClassVar

from transforms.column_types.base import ColumnType, Constant, Parser
from transforms.lazy import Tensor, tf

_NAN_BITS = 0x7FF8 << 48


class Number(ColumnType):
    """A type whose constants the config gives as numbers."""

    default_op: ClassVar[dict[str, Any]] = {"op": "z_score"}

    def constant(self, given: Constant) -> Constant:
        if isinstance(given, str):
            raise ValueError(f"`fill` is mean, median or a number here, not {given!r}")
        return given


class Float(Number):
    """A float32, with NaN for a missing one."""

    name = parser = "float"
    dtype = "float32"
    is_fractional = True


class Float64(Number):
    """A float64. Its tensor holds bit patterns, since tf.Transform allows none at its edge."""

    name = parser = "float64"
    dtype = "int64"
    default_op: ClassVar = {"op": "keep"}
    is_fractional = is_encoded = True

    @property
    def missing_value(self) -> int:
        return _NAN_BITS

    def is_missing(self, raw: Tensor) -> Tensor:
        return tf.math.is_nan(tf.bitcast(raw, tf.float64))

    def as_raw(self, value: Any) -> Tensor:
        return tf.bitcast(tf.constant(value, tf.float64), tf.int64)

    def as_numbers(self, raw: Tensor) -> Tensor:
        return super().as_numbers(tf.bitcast(raw, tf.float64))

    def decode(self, stored: Tensor, fitted: Mapping[str, Any]) -> Tensor:
        return tf.bitcast(stored, tf.float64)


class Int(Number):
    """An int64. The smallest stands for a missing one, so a file may not hold it."""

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
