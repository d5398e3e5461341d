"""Casts. A value that has no form in the new type is NULL, as with TRY_CAST.

Strings are read by the parsers of `transforms.parse`. A cast takes fewer spellings than a column
does, so the patterns here choose the strings that reach those parsers.
"""

from collections.abc import Callable

from transforms import parse
from transforms.columns import dates
from transforms.columns.base import MISSING_INT
from transforms.columns.dates import MICROSECONDS
from transforms.columns.spelling import Column
from transforms.lazy import Tensor, tf
from transforms.sql.functions import maths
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
)

_WHOLE = r"[+-]?\d{1,18}"
_DECIMAL = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?"
_WORD = r"\w+"
_ISO_TIME = (
    r"(?P<Y>\d{4})-(?P<m>\d\d?)-(?P<d>\d\d?)"
    r"(?:[ T](?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:\.(?P<f>\d+))?Z?)?)?"
)


def cast_to(kind: str) -> str:
    """Returns the name that the casts to a type have in the table of functions."""
    return f"CAST AS {kind}"


def _matching(text: Tensor, pattern: str) -> Tensor:
    """Returns the strings that match a pattern, and an empty cell in place of each other string."""
    return tf.where(tf.strings.regex_full_match(text, pattern), text, "")


def _parse_double(text: Tensor) -> Value:
    cells = _matching(tf.strings.strip(text), _DECIMAL)
    return maths.finite(parse.numbers.float64s(cells, Column(missing=())).values)


def _rounded(numbers: Tensor) -> Value:
    fits = tf.abs(numbers) < 2.0**63
    whole = tf.math.rint(tf.where(fits, numbers, tf.zeros_like(numbers)))
    return Value(tf.cast(whole, tf.int64), fits)


def _parse_whole(text: Tensor) -> Value:
    decimal = _parse_double(text)
    is_exact = decimal.valid & (tf.abs(decimal.data) < 2.0**53)
    rounded = _rounded(maths.round_half_away(decimal.data)).data
    large, is_large = parse.numbers.large_ints(_matching(tf.strings.strip(text), _WHOLE))
    return Value(tf.where(is_large, large, rounded), is_large | is_exact)


def _parse_boolean(text: Tensor) -> Value:
    bits = parse.numbers.bools(_matching(text, _WORD), Column(missing=())).values
    return Value(bits == 1, bits != MISSING_INT)


def _parse_timestamp(text: Tensor) -> Value:
    instants = parse.times.from_text(tf.strings.strip(text), _ISO_TIME, zone=None).values
    valid = instants >= dates.YEAR_1 * MICROSECONDS  # A missing time is the lowest int64.
    return Value(tf.where(valid, instants, tf.zeros_like(instants)), valid)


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
