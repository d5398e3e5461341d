"""Comparisons, three-valued logic, and the functions that choose between values."""

from collections.abc import Callable

from transforms.lazy import Tensor, tf
from transforms.sql.overloads import ANY, Functions, Overload
from transforms.sql.values import BOOLEAN, Value, all_of, any_of, never_null

Comparison = Callable[[Tensor, Tensor], Tensor]


def less(left: Tensor, right: Tensor) -> Tensor:
    """Compares vectors of any type. Strings are ordered by their bytes."""
    if left.dtype == tf.bool:
        return ~left & right
    if left.dtype != tf.string:
        return left < right
    shorter = tf.minimum(tf.strings.length(left), tf.strings.length(right))
    width = tf.reduce_max(tf.concat([shorter, [0]], axis=0)) + 1
    left_bytes, right_bytes = (
        tf.cast(tf.io.decode_raw(text, tf.uint8, fixed_length=width), tf.int16)
        for text in (left, right)
    )
    first_difference = tf.argmax(left_bytes != right_bytes, axis=1)
    return tf.gather(left_bytes - right_bytes, first_difference, batch_dims=1) < 0


def _is_true(condition: Value) -> Tensor:
    return condition.valid & condition.data


def _is_false(condition: Value) -> Tensor:
    return condition.valid & ~condition.data


def _and(*conditions: Value) -> Value:
    some_false = any_of(*map(_is_false, conditions))
    return Value(~some_false, some_false | all_of(*(condition.valid for condition in conditions)))


def _or(*conditions: Value) -> Value:
    some_true = any_of(*map(_is_true, conditions))
    return Value(some_true, some_true | all_of(*(condition.valid for condition in conditions)))


def _equal(left: Value, right: Value) -> Value:
    return Value(tf.equal(left.data, right.data), left.valid & right.valid)


def _same(left: Value, right: Value) -> Value:
    return never_null(_is_true(_equal(left, right)) | ~(left.valid | right.valid))


def _in(value: Value, *choices: Value) -> Value:
    data = tf.stack([choice.data for choice in choices])
    valid = tf.stack([choice.valid for choice in choices])
    has_match = tf.reduce_any(tf.equal(data, value.data) & valid, axis=0)
    return Value(has_match, value.valid & (has_match | tf.reduce_all(valid, axis=0)))


def _between(value: Value, low: Value, high: Value) -> Value:
    from_low = Value(~less(value.data, low.data), value.valid & low.valid)
    to_high = Value(~less(high.data, value.data), value.valid & high.valid)
    return _and(from_low, to_high)


def _where(mask: Tensor, chosen: Value, otherwise: Value) -> Value:
    data = tf.where(mask, chosen.data, otherwise.data)
    return Value(data, tf.where(mask, chosen.valid, otherwise.valid))


def _if(condition: Value, chosen: Value, otherwise: Value) -> Value:
    return _where(_is_true(condition), chosen, otherwise)


def _case(otherwise: Value, *branches: Value) -> Value:
    result = otherwise
    for condition, chosen in reversed(list(zip(branches[::2], branches[1::2], strict=True))):
        result = _if(condition, chosen, result)
    return result


def _coalesce(first: Value, *fallbacks: Value) -> Value:
    for fallback in fallbacks:
        first = _where(first.valid, first, fallback)
    return first


def _nullif(value: Value, unwanted: Value) -> Value:
    return Value(value.data, value.valid & ~_is_true(_equal(value, unwanted)))


def _extreme(beats: Comparison) -> list[Overload]:
    def compute(best: Value, *candidates: Value) -> Value:
        for candidate in candidates:
            is_better = candidate.valid & (~best.valid | beats(candidate.data, best.data))
            best = _where(is_better, candidate, best)
        return best

    return [Overload((ANY,), ANY, compute, sees_nulls=True, repeats=1)]


def _comparison(compare: Comparison) -> list[Overload]:
    return [Overload((ANY, ANY), BOOLEAN, compare)]


def _test(kind: str, holds: Callable[[Value], Tensor]) -> list[Overload]:
    return [Overload((kind,), BOOLEAN, lambda value: never_null(holds(value)), sees_nulls=True)]


FUNCTIONS: Functions = {
    "=": _comparison(lambda left, right: tf.equal(left, right)),
    "<>": _comparison(lambda left, right: tf.not_equal(left, right)),
    "<": _comparison(less),
    ">": _comparison(lambda left, right: less(right, left)),
    "<=": _comparison(lambda left, right: ~less(right, left)),
    ">=": _comparison(lambda left, right: ~less(left, right)),
    "AND": [Overload((BOOLEAN, BOOLEAN), BOOLEAN, _and, sees_nulls=True)],
    "OR": [Overload((BOOLEAN, BOOLEAN), BOOLEAN, _or, sees_nulls=True)],
    "NOT": [Overload((BOOLEAN,), BOOLEAN, lambda condition: ~condition)],
    "IS NULL": _test(ANY, lambda value: ~value.valid),
    "IS TRUE": _test(BOOLEAN, _is_true),
    "IS FALSE": _test(BOOLEAN, _is_false),
    "IS NOT DISTINCT FROM": [Overload((ANY, ANY), BOOLEAN, _same, sees_nulls=True)],
    "IN": [Overload((ANY, ANY), BOOLEAN, _in, sees_nulls=True, repeats=1)],
    "BETWEEN": [Overload((ANY, ANY, ANY), BOOLEAN, _between, sees_nulls=True)],
    # The value of ELSE comes first.
    "CASE": [Overload((ANY, BOOLEAN, ANY), ANY, _case, sees_nulls=True, repeats=2)],
    "if": [Overload((BOOLEAN, ANY, ANY), ANY, _if, sees_nulls=True)],
    "coalesce": [Overload((ANY,), ANY, _coalesce, sees_nulls=True, repeats=1)],
    "ifnull": [Overload((ANY, ANY), ANY, _coalesce, sees_nulls=True)],
    "nullif": [Overload((ANY, ANY), ANY, _nullif, sees_nulls=True)],
    "least": _extreme(less),
    "greatest": _extreme(lambda candidate, best: less(best, candidate)),
}
