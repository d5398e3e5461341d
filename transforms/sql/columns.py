"""Moves a column between its raw tensor and SQL's values."""

import functools
import math
from collections.abc import Callable

from transforms.column_types import TYPES
from transforms.column_types.base import ColumnType
from transforms.column_types.raw_column import RawColumn
from transforms.lazy import Tensor, tf
from transforms.sql.values import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    TIMESTAMP,
    VARCHAR,
    Items,
    Value,
    list_of,
)

_SQL_TYPES = {
    "bool": BOOLEAN,
    "int": BIGINT,
    "float": DOUBLE,
    "float64": DOUBLE,
    "text": VARCHAR,
    "time": TIMESTAMP,
}

COLUMN_TYPES = {
    BOOLEAN: TYPES["bool"],
    BIGINT: TYPES["int"],
    DOUBLE: TYPES["float"],
    VARCHAR: TYPES["string"],
    DATE: TYPES["timestamp"],
    TIMESTAMP: TYPES["timestamp"],
}
"""The type of the column that holds the values of each SQL type."""

_EXACT_POWERS_OF_TEN = [float(10**exponent) for exponent in range(23)]


def sql_type(column: RawColumn) -> str | None:
    """Returns the type that an expression sees, or None if it cannot read the column."""
    item = _SQL_TYPES.get(column.type.parser)
    if item is None or len(column.shape) > 1:
        return None
    return list_of(item) if column.shape else item


def from_raw(raw: Tensor, column: RawColumn) -> Value:
    """Returns a raw tensor's values. A list is never NULL, but its items may be."""
    if not column.shape:
        return _from_vector(raw, column)
    rows = raw if column.is_ragged else tf.RaggedTensor.from_tensor(raw)
    items = Items(_from_vector(rows.values, column), rows.row_splits)
    return Value(items, tf.ones([rows.nrows()], tf.bool))


def to_raw(value: Value, kind: ColumnType) -> Tensor:
    """Returns values as the raw tensor of a column. A list that is NULL becomes an empty one."""
    if isinstance(value.data, Items):
        items = value.data
        is_kept = tf.repeat(value.valid, items.bounds[1:] - items.bounds[:-1])
        rows = items.in_rows(to_raw(items.values, kind))
        return tf.ragged.boolean_mask(rows, items.in_rows(is_kept))
    data, valid = value
    if kind.is_encoded:
        data = tf.bitcast(data, kind.dtype)
    elif kind.is_text:
        data = tf.strings.strip(data)
    else:
        data = tf.cast(data, kind.dtype)
    if data.dtype.is_floating:
        valid &= tf.math.is_finite(data)
    return tf.where(valid, data, tf.constant(kind.missing_value, kind.dtype))


def _from_vector(raw: Tensor, column: RawColumn) -> Value:
    kind, cleaned = column.type, column.cleaned_tensor(raw)
    if kind.is_fractional:
        numbers = _widening()(cleaned) if kind.dtype == "float32" else kind.as_numbers(cleaned)
        return Value(numbers, tf.math.is_finite(numbers))
    data = cleaned != 0 if kind.parser == "bool" else cleaned
    return Value(data, ~kind.is_missing(cleaned))


def _as_written(numbers: Tensor) -> Tensor:
    """Widens float32 to the decimal of up to seven digits that it was parsed from.

    A plain cast makes 0.10000000149 of a cell's 0.1, which `x <= 0.1` would not hold for.
    """
    wide, one = tf.cast(numbers, tf.float64), tf.constant(1, tf.float64)
    # The logarithm may be off by one only at a power of ten, which any number of digits can spell.
    exponent = tf.floor(tf.math.log(tf.abs(wide)) * math.log10(math.e))
    places = 6 - tf.cast(tf.where(exponent > -16, tf.minimum(exponent, 26), -16), tf.int32)
    scale = tf.gather(tf.constant(_EXACT_POWERS_OF_TEN, tf.float64), tf.abs(places))
    has_places = places > 0
    seven_digits = tf.where(has_places, scale, one), tf.where(has_places, one, scale)
    tenth = tf.math.divide_no_nan(scale, 10 * one)  # Grappler would multiply by 0.1 instead.
    six_digits = tf.where(has_places, tenth, one), tf.where(has_places, one, scale * 10)
    result = wide
    for up, down in seven_digits, six_digits:
        decimal = tf.math.divide_no_nan(tf.math.rint(wide * up / down) * down, up)
        result = tf.where(tf.cast(decimal, tf.float32) == numbers, decimal, result)
    return result


@functools.cache
def _widening() -> Callable[[Tensor], Tensor]:
    """As a function, `_as_written` is traced and saved once for all columns."""
    return tf.function(_as_written, [tf.TensorSpec([None], tf.float32)], autograph=False)
