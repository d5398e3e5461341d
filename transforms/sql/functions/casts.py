"""Casts. A value that has no form in the new type is NULL, as with TRY_CAST."""

from collections.abc import Callable

from transforms import dates
from transforms.dates import MICROSECONDS
from transforms.lazy import Tensor, tf
from transforms.sql.functions import maths, times
from transforms.sql.overloads import Functions, Overload
from transforms.sql.values import (
    BIGINT,
    BOOLEAN,
    DATE,
    DAYS,
    DOUBLE,
    INTERVAL,
    TIMESTAMP,
    VARCHAR,
    Times,
    Value,
    all_of,
)
from transforms.tensors import MAX_NUMBER_LENGTH

# TensorFlow fails a whole batch on one string that it cannot parse, so these admit none such.
_WHOLE = r"[+-]?\d{1,18}"
_DECIMAL = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?"
_ISO_TIME = r"(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d)(?::(\d\d)(?:\.(\d+))?Z?)?)?"


def cast_to(kind: str) -> str:
    """Returns the name that the casts to a type have in the table of functions."""
    return f"CAST AS {kind}"


def _numbers(text: Tensor, valid: Tensor, dtype: str) -> Tensor:
    return tf.strings.to_number(tf.where(valid, text, "0"), dtype)


def _parse_double(text: Tensor) -> Value:
    text = tf.strings.strip(text)
    is_short = tf.strings.length(text) <= MAX_NUMBER_LENGTH
    valid = tf.strings.regex_full_match(text, _DECIMAL) & is_short
    number = maths.finite(_numbers(text, valid, "float64"))
    return Value(number.data, number.valid & valid)


def _rounded(numbers: Tensor) -> Value:
    fits = tf.abs(numbers) < 2.0**63
    whole = tf.math.rint(tf.where(fits, numbers, tf.zeros_like(numbers)))
    return Value(tf.cast(whole, tf.int64), fits)


def _parse_whole(text: Tensor) -> Value:
    text = tf.strings.strip(text)
    is_whole = tf.strings.regex_full_match(text, _WHOLE)
    decimal = _parse_double(text)
    is_exact = decimal.valid & (tf.abs(decimal.data) < 2.0**53)
    rounded = _rounded(maths.round_half_away(decimal.data)).data
    return Value(
        tf.where(is_whole, _numbers(text, is_whole, "int64"), rounded), is_whole | is_exact
    )


def _parse_boolean(text: Tensor) -> Value:
    is_true = tf.strings.regex_full_match(text, "(?i)true|t|yes|y|1")
    return Value(is_true, is_true | tf.strings.regex_full_match(text, "(?i)false|f|no|n|0"))


def _parse_timestamp(text: Tensor) -> Value:
    text = tf.strings.strip(text)
    valid = tf.strings.regex_full_match(text, _ISO_TIME)
    year, month, day, hour, minute, second = (
        _numbers(tf.strings.regex_replace(text, _ISO_TIME, f"0\\{group}"), valid, "int64")
        for group in range(1, 7)
    )
    date = times.make_date(year, month, day)
    fraction = tf.strings.substr(tf.strings.regex_replace(text, _ISO_TIME, r"\7") + "000000", 0, 6)
    time = date.data + (3600 * hour + 60 * minute + second) * MICROSECONDS
    time += _numbers(fraction, valid, "int64")
    return Value(time, all_of(valid, date.valid, hour < 24, minute < 60, second < 60))


def _parse_date(text: Tensor) -> Value:
    time = _parse_timestamp(text)
    return Value(_midnight(time.data // MICROSECONDS), time.valid)


def _midnight(seconds: Tensor) -> Tensor:
    return (seconds - seconds % dates.DAY) * MICROSECONDS


def _spell(seconds: Tensor, names: list[str], separator: str) -> Tensor:
    parts = dates.take_apart(seconds)
    digits = [
        tf.strings.as_string(parts[name], width=4 if name == "year" else 2, fill="0")
        for name in names
    ]
    return tf.strings.join(digits, separator)


def _spell_date(seconds: Tensor) -> Tensor:
    return _spell(seconds, ["year", "month", "day"], "-")


def _spell_timestamp(times: Times) -> Tensor:
    seconds = times.local_seconds
    digits = tf.strings.as_string(times.instants % MICROSECONDS, width=6, fill="0")
    fraction = tf.strings.regex_replace("." + digits, r"\.?0*$", "")
    return (
        _spell_date(seconds) + " " + _spell(seconds, ["hour", "minute", "second"], ":") + fraction
    )


def _as(dtype: str) -> Callable[[Tensor], Tensor]:
    return lambda values: tf.cast(values, dtype)


_CASTS: dict[str, dict[str, Callable[[Tensor], Tensor | Value]]] = {
    BOOLEAN: {BIGINT: _as("bool"), DOUBLE: _as("bool"), VARCHAR: _parse_boolean},
    BIGINT: {BOOLEAN: _as("int64"), DOUBLE: _rounded, VARCHAR: _parse_whole},
    DOUBLE: {BOOLEAN: _as("float64"), BIGINT: _as("float64"), VARCHAR: _parse_double},
    DATE: {TIMESTAMP: lambda times: _midnight(times.local_seconds), VARCHAR: _parse_date},
    INTERVAL: {DAYS: lambda microseconds: microseconds},
    TIMESTAMP: {DATE: lambda midnights: midnights, VARCHAR: _parse_timestamp},
    VARCHAR: {
        BOOLEAN: lambda values: tf.strings.as_string(values),
        BIGINT: lambda values: tf.strings.as_string(values),
        DATE: lambda midnights: _spell_date(midnights // MICROSECONDS),
        TIMESTAMP: _spell_timestamp,
    },
}

FUNCTIONS: Functions = {
    cast_to(target): [
        Overload((source,), target, compute, reads_clock=source == TIMESTAMP)
        for source, compute in sources.items()
    ]
    for target, sources in _CASTS.items()
}
