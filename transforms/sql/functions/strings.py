"""The functions of strings. Positions count characters, from 1."""

from transforms.lazy import Tensor, tf
from transforms.sql.overloads import TEXT, Functions, Overload
from transforms.sql.values import BIGINT, BOOLEAN, VARCHAR, Value, never_null

_FAR = 2**32
"""A position past the end of any string, yet small enough to add to another without overflow."""


def length(text: Tensor) -> Tensor:
    """Counts characters."""
    return tf.cast(tf.strings.length(text, unit="UTF8_CHAR"), tf.int64)


def _near(positions: Tensor) -> Tensor:
    return tf.clip_by_value(positions, -_FAR, _FAR)


def _slice(text: Tensor, start: Tensor, stop: Tensor) -> Tensor:
    """Returns `text[start:stop]`, where a negative position is before the string's start."""
    size = length(text)
    start, stop = (tf.clip_by_value(bound, tf.zeros_like(size), size) for bound in (start, stop))
    count = tf.maximum(stop - start, 0)
    # TensorFlow fails on a slice that starts at the end.
    start = tf.where(count > 0, start, tf.zeros_like(start))
    return tf.strings.substr(text, start, count, unit="UTF8_CHAR")


def _substring(text: Tensor, position: Tensor, count: Tensor | int = _FAR) -> Tensor:
    """A negative position counts from the end, and a negative count goes backwards."""
    position = _near(position)
    start = tf.where(position < 0, length(text) + position, position - 1)
    stop = start + _near(tf.cast(count, tf.int64))
    return _slice(text, tf.minimum(start, stop), tf.maximum(start, stop))


def _left(text: Tensor, count: Tensor) -> Tensor:
    stop = tf.where(count < 0, length(text) + _near(count), count)
    return _slice(text, tf.zeros_like(stop), stop)


def _right(text: Tensor, count: Tensor) -> Tensor:
    size, count = length(text), _near(count)
    return _slice(text, tf.where(count < 0, -count, size - count), size)


def _concat(*parts: Value) -> Value:
    return never_null(tf.strings.join([tf.where(part.valid, part.data, "") for part in parts]))


def _starts_with(text: Tensor, prefix: Tensor) -> Tensor:
    return _left(text, length(prefix)) == prefix


def _ends_with(text: Tensor, suffix: Tensor) -> Tensor:
    return _right(text, length(suffix)) == suffix


_LENGTH = [Overload((VARCHAR,), BIGINT, length)]
_SUBSTRING = [
    Overload((VARCHAR, BIGINT), VARCHAR, _substring),
    Overload((VARCHAR, BIGINT, BIGINT), VARCHAR, _substring),
]

FUNCTIONS: Functions = {
    "||": [Overload((TEXT, TEXT), VARCHAR, lambda left, right: left + right)],
    "concat": [Overload((TEXT,), VARCHAR, _concat, sees_nulls=True, repeats=1)],
    "length": _LENGTH,
    "len": _LENGTH,
    "lower": [Overload((VARCHAR,), VARCHAR, lambda text: tf.strings.lower(text, "utf-8"))],
    "upper": [Overload((VARCHAR,), VARCHAR, lambda text: tf.strings.upper(text, "utf-8"))],
    "substring": _SUBSTRING,
    "substr": _SUBSTRING,
    "left": [Overload((VARCHAR, BIGINT), VARCHAR, _left)],
    "right": [Overload((VARCHAR, BIGINT), VARCHAR, _right)],
    "starts_with": [Overload((VARCHAR, VARCHAR), BOOLEAN, _starts_with)],
    "ends_with": [Overload((VARCHAR, VARCHAR), BOOLEAN, _ends_with)],
}
