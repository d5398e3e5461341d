"""Arithmetic and the functions of numbers. A result that is not finite, or overflows, is NULL."""

import math
import operator
from collections.abc import Callable

from transforms.lazy import Tensor, tf
from transforms.sql.overloads import Fixed, Functions, Overload
from transforms.sql.values import BIGINT, DOUBLE, Value

EARTH_RADIUS_KM = 6371.0088
_DIGITS = Fixed(BIGINT, "digits")
_RADIAN = math.pi / 180


def finite(numbers: Tensor) -> Value:
    """Returns float64 with NULL for NaN and infinity."""
    valid = tf.math.is_finite(numbers)
    # This also keeps Grappler from regrouping a chain of sums or products, changing the rounding.
    return Value(tf.where(valid, numbers, tf.constant(0, tf.float64)), valid)


def exact(operation: Callable[..., Tensor]) -> Callable[..., Value]:
    """Returns an operation on int64 that gives NULL where it overflows."""

    def compute(*numbers: Tensor) -> Value:
        result = operation(*numbers)
        estimate = operation(*(tf.cast(operand, tf.float64) for operand in numbers))
        # A result that has wrapped around is off by 2**64 or more.
        return Value(result, tf.abs(estimate - tf.cast(result, tf.float64)) < 2.0**62)

    return compute


def _real(compute: Callable[..., Tensor], arguments: int = 1) -> Overload:
    return Overload((DOUBLE,) * arguments, DOUBLE, lambda *numbers: finite(compute(*numbers)))


def _whole_or_real(operation: Callable[..., Tensor], arguments: int) -> list[Overload]:
    return [Overload((BIGINT,) * arguments, BIGINT, exact(operation)), _real(operation, arguments)]


def _divide(numerator: Tensor, denominator: Tensor) -> Value:
    # Grappler would turn a plain division by a constant into a product, changing the rounding.
    quotient = finite(tf.math.divide_no_nan(numerator, denominator))
    return Value(quotient.data, quotient.valid & (denominator != 0))


def _whole_division(operation: str) -> Overload:
    def compute(numerator: Tensor, denominator: Tensor) -> Value:
        valid = (denominator != 0) & ((denominator != -1) | (numerator != tf.int64.min))
        divisor = tf.where(valid, denominator, tf.ones_like(denominator))
        return Value(getattr(tf, operation)(numerator, divisor), valid)

    return Overload((BIGINT, BIGINT), BIGINT, compute)


def _truncate(numbers: Tensor) -> Tensor:
    return tf.where(numbers < 0, tf.math.ceil(numbers), tf.floor(numbers))


def round_half_away(numbers: Tensor) -> Tensor:
    """Rounds as SQL's `round` does. TensorFlow rounds a half to the even number."""
    whole = _truncate(numbers)
    return tf.where(tf.abs(numbers - whole) >= 0.5, whole + tf.sign(numbers), whole)


def _round(numbers: Tensor, digits: int) -> Tensor:
    scale = tf.constant(10.0 ** abs(digits), tf.float64)
    if digits < 0:
        return round_half_away(tf.math.divide_no_nan(numbers, scale)) * scale
    sizes = tf.abs(numbers)
    scaled = sizes * scale
    # The double nearest to 2.675 is below it, although its product with 100 is 267.5.
    is_false_half = (scaled - tf.floor(scaled) == 0.5) & (_product_error(sizes, scale) < 0)
    whole = tf.where(is_false_half, tf.floor(scaled), round_half_away(scaled))
    rounded = tf.math.divide_no_nan(tf.sign(numbers) * whole, scale)
    return tf.where(tf.math.is_finite(rounded), rounded, numbers)


def _product_error(numbers: Tensor, scale: Tensor) -> Tensor:
    """Returns the exact product minus the rounded product.

    Each number is split into two halves of its bits, because a half multiplies exactly.
    """
    high_bits = tf.bitwise.bitwise_and(tf.bitcast(numbers, tf.int64), -(2**27))
    high = tf.bitcast(high_bits, tf.float64)
    return finite(high * scale - numbers * scale).data + (numbers - high) * scale


def _round_whole(numbers: Tensor, digits: int) -> Value:
    unit = 10 ** max(-digits, 0)
    remainder = tf.truncatemod(numbers, unit)
    carry = tf.sign(remainder) * tf.cast(2 * tf.abs(remainder) >= unit, tf.int64)
    return exact(operator.add)(numbers - remainder, carry * unit)


def _check_digits(digits: int) -> None:
    if abs(digits) > 18:
        raise ValueError("the digits must be between -18 and 18")


def _logarithm(base: int) -> Overload:
    def compute(numbers: Tensor) -> Tensor:
        exponent = tf.math.log(numbers) / math.log(base)
        # The logarithm of a power of the base must be whole, or `floor` would be off by one.
        whole = tf.round(exponent)
        return tf.where(tf.pow(tf.constant(base, tf.float64), whole) == numbers, whole, exponent)

    return _real(compute)


def _haversine(*degrees: Tensor) -> Tensor:
    from_latitude, from_longitude, to_latitude, to_longitude = (
        angle * _RADIAN for angle in degrees
    )
    north = tf.sin((to_latitude - from_latitude) / 2)
    east = tf.sin((to_longitude - from_longitude) / 2)
    chord = tf.square(north) + tf.cos(from_latitude) * tf.cos(to_latitude) * tf.square(east)
    return 2 * EARTH_RADIUS_KM * tf.asin(tf.sqrt(tf.clip_by_value(chord, 0, 1)))


_UNCHANGED = Overload((BIGINT,), BIGINT, lambda numbers: numbers)
_DIVIDE = Overload((DOUBLE, DOUBLE), DOUBLE, _divide)
_POWER = [_real(lambda base, exponent: tf.pow(base, exponent), 2)]
_CEILING = [_real(lambda numbers: tf.math.ceil(numbers))]

FUNCTIONS: Functions = {
    "+": _whole_or_real(operator.add, 2),
    "-": _whole_or_real(operator.sub, 2) + _whole_or_real(operator.neg, 1),
    "*": _whole_or_real(operator.mul, 2),
    "/": [_DIVIDE],
    "//": [_whole_division("truncatediv"), _DIVIDE],
    "%": [
        _whole_division("truncatemod"),
        _real(lambda left, right: tf.truncatemod(left, right), 2),
    ],
    "**": _POWER,
    "pow": _POWER,
    "power": _POWER,
    "abs": _whole_or_real(operator.abs, 1),
    "sign": [Overload((DOUBLE,), BIGINT, lambda numbers: tf.cast(tf.sign(numbers), tf.int64))],
    "floor": [_real(lambda numbers: tf.floor(numbers))],
    "ceil": _CEILING,
    "ceiling": _CEILING,
    "trunc": [_UNCHANGED, _real(_truncate)],
    "round": [
        _UNCHANGED,
        _real(round_half_away),
        Overload((BIGINT, _DIGITS), BIGINT, _round_whole, check=_check_digits),
        Overload((DOUBLE, _DIGITS), DOUBLE, _round, check=_check_digits),
    ],
    "sqrt": [_real(lambda numbers: tf.sqrt(numbers))],
    "exp": [_real(lambda numbers: tf.exp(numbers))],
    "ln": [_real(lambda numbers: tf.math.log(numbers))],
    "log": [_logarithm(10)],
    "log10": [_logarithm(10)],
    "log2": [_logarithm(2)],
    "sin": [_real(lambda angle: tf.sin(angle))],
    "cos": [_real(lambda angle: tf.cos(angle))],
    "tan": [_real(lambda angle: tf.tan(angle))],
    "asin": [_real(lambda numbers: tf.asin(numbers))],
    "acos": [_real(lambda numbers: tf.acos(numbers))],
    "atan": [_real(lambda numbers: tf.atan(numbers))],
    "atan2": [_real(lambda y, x: tf.atan2(y, x), 2)],
    "radians": [_real(lambda angle: angle * _RADIAN)],
    "degrees": [_real(lambda angle: angle * (180 / math.pi))],
    "haversine": [_real(_haversine, 4)],
}

CONSTANTS = {"pi": math.pi}
"""The functions without arguments."""
