"""The functions of lists. Positions count from 1, and negative positions count from the end."""

from collections.abc import Callable

from transforms.lazy import Tensor, tf
from transforms.sql.functions.maths import finite
from transforms.sql.overloads import ANY, Fixed, Functions, Overload
from transforms.sql.values import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    VARCHAR,
    Items,
    Value,
    list_of,
    never_null,
)

_LIST = list_of(ANY)
_SEPARATOR = Fixed(VARCHAR, "'separator'")


def _lengths(items: Items) -> Tensor:
    return items.bounds[1:] - items.bounds[:-1]


def _present(items: Items) -> Tensor:
    """Returns ragged rows of the items that are not NULL."""
    data, valid = map(items.in_rows, items.values)
    return tf.ragged.boolean_mask(data, valid)


def _item(items: Items, position: Tensor) -> Value:
    lengths = _lengths(items)
    index = tf.where(position < 0, lengths + position, position - 1)
    exists = (index >= 0) & (index < lengths)
    # A row without that item gets a NULL that is put after all items.
    places = tf.where(exists, items.bounds[:-1] + index, items.bounds[-1])
    padded = (tf.concat([part, tf.zeros([1], part.dtype)], axis=0) for part in items.values)
    return Value(*(tf.gather(part, places) for part in padded))


def _contains(lists: Value, wanted: Value) -> Value:
    """Returns whether each list holds a value. An empty list contains nothing, not even NULL."""
    items, lengths = lists.data, _lengths(lists.data)
    matches = items.values.valid & (items.values.data == tf.repeat(wanted.data, lengths))
    has_match = tf.reduce_any(items.in_rows(matches), axis=1)
    return Value(has_match, lists.valid & (wanted.valid | (lengths == 0)))


def _aggregate(reduce: Callable[[Tensor], Tensor]) -> Callable[[Items], Value]:
    def compute(items: Items) -> Value:
        present = _present(items)
        result = reduce(present)
        data, valid = finite(result) if result.dtype.is_floating else never_null(result)
        return Value(data, valid & (present.row_lengths() > 0))

    return compute


def _of_numbers(reduce: Callable[[Tensor], Tensor]) -> list[Overload]:
    return [Overload((list_of(kind),), kind, _aggregate(reduce)) for kind in (BIGINT, DOUBLE)]


def _whole_sum(items: Items) -> Value:
    present = _present(items)
    total = tf.reduce_sum(present, axis=1)
    estimate = tf.reduce_sum(tf.cast(present, tf.float64), axis=1)
    fits = tf.abs(estimate - tf.cast(total, tf.float64)) < 2.0**62
    return Value(total, fits & (present.row_lengths() > 0))


def _split(text: Tensor, separator: str) -> Items:
    pieces = tf.strings.split(text, separator)
    return Items(never_null(pieces.values), pieces.row_splits)


def _split_part(text: Tensor, separator: str, position: Tensor) -> Tensor:
    return _item(_split(text, separator), position).data


def _check_separator(separator: str) -> None:
    if not separator:
        raise ValueError("the separator is empty")


def _join(items: Items, separator: str) -> Value:
    present = _present(items)
    joined = tf.strings.reduce_join(present, axis=1, separator=separator)
    return Value(joined, (present.row_lengths() > 0) | (_lengths(items) == 0))


_LENGTH = [Overload((_LIST,), BIGINT, _lengths)]
_ITEM = [Overload((_LIST, BIGINT), ANY, _item)]
_CONTAINS = [Overload((_LIST, ANY), BOOLEAN, _contains, sees_nulls=True)]
_MEAN = _aggregate(lambda rows: tf.reduce_mean(tf.cast(rows, tf.float64), axis=1))

FUNCTIONS: Functions = {
    "len": _LENGTH,
    "length": _LENGTH,
    "[]": _ITEM,
    "list_extract": _ITEM,
    "contains": _CONTAINS,
    "list_contains": _CONTAINS,
    "list_sum": [
        Overload((list_of(BIGINT),), BIGINT, _whole_sum),
        Overload((list_of(DOUBLE),), DOUBLE, _aggregate(lambda rows: tf.reduce_sum(rows, axis=1))),
    ],
    "list_min": _of_numbers(lambda rows: tf.reduce_min(rows, axis=1)),
    "list_max": _of_numbers(lambda rows: tf.reduce_max(rows, axis=1)),
    "list_avg": [Overload((list_of(kind),), DOUBLE, _MEAN) for kind in (BIGINT, DOUBLE)],
    "string_split": [
        Overload((VARCHAR, _SEPARATOR), list_of(VARCHAR), _split, check=_check_separator)
    ],
    "split_part": [
        Overload((VARCHAR, _SEPARATOR, BIGINT), VARCHAR, _split_part, check=_check_separator)
    ],
    "array_to_string": [Overload((list_of(VARCHAR), _SEPARATOR), VARCHAR, _join)],
}
