"""Brings the tensors of a request into the form that the graph takes."""

from collections.abc import Callable, Mapping
from typing import Any

from transforms.columns import dates
from transforms.columns.numbers import WideFloat
from transforms.columns.raw_column import RawColumn
from transforms.lazy import Tensor, tf
from transforms.serving.checks import items, require


def request_spec(column: RawColumn, name: str) -> Any:
    """Returns a column's spec in `serving_default`. A wide float is float64, not its bits."""
    dtype = "float64" if _is_wide_float(column) else column.type.dtype
    return tf.TensorSpec(column.spec.shape, dtype, name)


def from_request(values: Tensor, column: RawColumn, lengths: Tensor | None = None) -> Tensor:
    """Converts an input of `serving_default` to the column's raw tensor.

    Args:
        lengths: The length of each list. Otherwise the missing items at its end are padding.
    """
    values = column.type.from_exact(values) if _is_wide_float(column) else values
    if not column.is_ragged:
        return values
    values = _with_inner_axes(values, column) if column.shape[1:] else values
    filled = _filled_lengths(values, column)
    if lengths is None:
        return tf.RaggedTensor.from_tensor(values, filled)
    fits = (lengths >= filled) & (lengths <= tf.shape(values, tf.int64)[1])
    lengths = require(lengths, fits, f"Column {column.name!r} has another length than is sent.")
    return tf.RaggedTensor.from_tensor(values, lengths)


def with_composed_text(
    raw: Mapping[str, Tensor], columns: Mapping[str, RawColumn], compose: Callable[[Tensor], Tensor]
) -> dict[str, Tensor]:
    """Brings all strings into the form NFC in one call, as the job's parser has done."""
    names = [name for name in raw if columns[name].type.is_text and not columns[name].verbatim]
    if not names:
        return dict(raw)
    flat = [_flat(items(raw[name])) for name in names]
    parts = tf.split(compose(tf.concat(flat, axis=0)), tf.stack(list(map(tf.size, flat))))

    def like(values: Tensor, part: Tensor) -> Tensor:
        inner = items(values).shape[1:]
        shaped = tf.reshape(part, [-1, *inner]) if inner.rank else part
        return values.with_flat_values(shaped) if isinstance(values, tf.RaggedTensor) else shaped

    return {**raw, **{name: like(raw[name], part) for name, part in zip(names, parts, strict=True)}}


def _flat(values: Tensor) -> Tensor:
    return values if values.shape.rank == 1 else tf.reshape(values, [-1])


def _is_wide_float(column: RawColumn) -> bool:
    return isinstance(column.type, WideFloat)


def _filled_lengths(values: Tensor, column: RawColumn) -> Tensor:
    """Returns the length of each padded list, up to its last item that is not missing."""
    present = ~column.type.is_missing(values)
    present = tf.reduce_any(present, list(range(2, values.shape.rank)))
    ends = tf.where(present, tf.range(tf.shape(present, tf.int64)[1]) + 1, 0)
    return tf.maximum(tf.reduce_max(ends, axis=1), 0)


def checked(values: Tensor, column: RawColumn) -> Tensor:
    """Handles likely mistakes: splits lists sent unsplit, and refuses times in the wrong unit."""
    if column.separator and column.shape == (None,):
        return _split_items(values, column.separator)
    if not column.type.is_time:
        return values
    counts = values.flat_values if column.is_ragged else values
    could_be_seconds = counts <= dates.END_OF_YEAR_9999
    if column.type == column.type.narrow:
        is_right = could_be_seconds
        fault = "has a time after the year 9999. Send seconds since 1970."
    else:
        is_right = ~could_be_seconds | (counts <= 0)
        fault = "has a time in the first days of 1970. It is wide, so send microseconds."
    return require(values, is_right, f"Column {column.name!r} {fault}")


def _with_inner_axes(values: Tensor, column: RawColumn) -> Tensor:
    """Restores the inner axes, which the REST API leaves out for an empty JSON list."""
    inner = [size or 1 for size in column.shape[1:]]
    rows = tf.shape(values)[0]
    length = tf.size(values) // tf.maximum(rows * tf.reduce_prod(inner), 1)
    return tf.reshape(values, [rows, length, *inner])


def _split_items(lists: Tensor, separator: str) -> Tensor:
    """Splits each item that holds the separator. Such an item is a whole cell, as in the file."""
    pieces = tf.strings.split(lists.values, None if separator == " " else separator)
    was_split = tf.gather(pieces.row_lengths() > 1, pieces.value_rowids())
    is_kept = ~was_split | (tf.strings.strip(pieces.values) != "")
    pieces = tf.ragged.boolean_mask(pieces, pieces.with_values(is_kept))
    return tf.RaggedTensor.from_row_splits(
        pieces.values, tf.gather(pieces.row_splits, lists.row_splits)
    )
