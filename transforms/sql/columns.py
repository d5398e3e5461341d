"""Moves a column between its raw tensor and SQL's values."""

from transforms.columns import TYPES
from transforms.columns.raw_column import RawColumn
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
    DOUBLE: TYPES["float"].wide,
    VARCHAR: TYPES["string"],
    DATE: TYPES["timestamp"].wide,
    TIMESTAMP: TYPES["timestamp"].wide,
}
"""The type of the column that holds the values of each SQL type. None of them rounds."""


def sql_type(column: RawColumn) -> str | None:
    """Returns the type that an expression sees, or None if expressions cannot read the column."""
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


def to_raw(value: Value, column: RawColumn) -> Tensor:
    """Returns values as the raw tensor of a column. A list that is NULL becomes an empty one."""
    if isinstance(value.data, Items):
        items = value.data
        is_kept = tf.repeat(value.valid, items.bounds[1:] - items.bounds[:-1])
        rows = items.in_rows(to_raw(items.values, column))
        return tf.ragged.boolean_mask(rows, items.in_rows(is_kept))
    (data, valid), kind = value, column.type
    if not kind.is_text:
        data = tf.cast(kind.from_exact(data), kind.dtype)
    elif not column.verbatim:
        data = tf.strings.strip(data)
    return tf.where(valid, data, tf.constant(kind.missing_value, kind.dtype))


def _from_vector(raw: Tensor, column: RawColumn) -> Value:
    kind, cleaned = column.type, column.cleaned_tensor(raw)
    if kind.is_fractional:
        numbers = kind.as_exact_numbers(cleaned)
        return Value(numbers, tf.math.is_finite(numbers))
    data = cleaned != 0 if kind.parser == "bool" else kind.exact(cleaned)
    return Value(data, ~kind.is_missing(cleaned))
