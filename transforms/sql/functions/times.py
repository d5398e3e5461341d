"""The functions of dates and times. A time outside the years 1 to 9999 is NULL."""

import functools
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any

from transforms.columns import dates
from transforms.columns.dates import DAY, MICROSECONDS
from transforms.lazy import Tensor, tf
from transforms.options import suggest
from transforms.sql.functions.maths import exact
from transforms.sql.overloads import Fixed, Functions, Overload
from transforms.sql.values import (
    BIGINT,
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

_PART = Fixed(VARCHAR, "'part'")

_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_UNITS = [*_SECONDS_IN, *_MONTHS_IN]
_CLOCK_UNITS = ("second", "minute", "hour")
_MICROSECONDS_IN_A_DAY = DAY * MICROSECONDS


def in_range(microseconds: Tensor) -> Value:
    """Returns microseconds since 1970 as a timestamp."""
    seconds = microseconds // MICROSECONDS
    return Value(microseconds, (seconds >= dates.YEAR_1) & (seconds <= dates.END_OF_YEAR_9999))


def is_same_on_all_clocks(function: str, literals: Sequence[Any]) -> bool:
    """Whether a call gives the same result in every zone, as a difference in minutes does."""
    part = str(literals[0]).lower().removesuffix("s") if literals else function
    is_difference = FUNCTIONS.get(function) is _DIFFERENCE
    return part == "second" or (is_difference and part in _CLOCK_UNITS)


def make_date(year: Tensor, month: Tensor, day: Tensor) -> Value:
    """Returns a date, or NULL if the calendar has no such day."""
    seconds = dates.days_since_1970(year, month, day) * DAY
    parts = dates.take_apart(seconds)
    exists = all_of(parts["year"] == year, parts["month"] == month, parts["day"] == day)
    return Value(seconds * MICROSECONDS, exists & (year >= 1) & (year <= 9999))


def _iso_week(seconds: Tensor) -> Tensor:
    thursday = seconds + (3 - dates.take_apart(seconds)["weekday"]) * DAY
    return (dates.take_apart(thursday)["day_of_year"] + 6) // 7


def _calendar(part: str) -> Callable[[Tensor], Tensor]:
    return lambda seconds: dates.take_apart(seconds)[part]


_weekday = _calendar("weekday")

_PARTS: dict[str, Callable[[Tensor], Tensor]] = {
    **{unit: _calendar(unit) for unit in _UNITS if unit != "week"},
    "week": _iso_week,
    "dayofyear": _calendar("day_of_year"),
    "dayofweek": lambda seconds: (_weekday(seconds) + 1) % 7,
    "isodow": lambda seconds: _weekday(seconds) + 1,
}
_SYNONYMS = {"dow": "dayofweek", "weekday": "dayofweek", "doy": "dayofyear"}


def _named(part: str, known: Collection[str]) -> str:
    name = part.lower().removesuffix("s")
    name = _SYNONYMS.get(name, name)
    if name not in known:
        raise ValueError(f"{part!r} cannot be used here. {suggest(part, known)}")
    return name


def _months(seconds: Tensor) -> Tensor:
    parts = dates.take_apart(seconds)
    return 12 * parts["year"] + parts["month"] - 1


def _part(part: str, times: Times) -> Tensor:
    return _PARTS[_named(part, _PARTS)](times.local_seconds)


def _truncate(part: str, times: Times) -> Tensor:
    unit, seconds = _named(part, _UNITS), times.local_seconds
    if unit in _CLOCK_UNITS:  # Going back from the instant is right in a repeated hour too.
        return (times.instants // MICROSECONDS - seconds % _SECONDS_IN[unit]) * MICROSECONDS
    if unit in _MONTHS_IN:
        months = _months(seconds) // _MONTHS_IN[unit] * _MONTHS_IN[unit]
        days = dates.days_since_1970(months // 12, months % 12 + 1, 1)
    else:
        days = seconds // DAY - (_weekday(seconds) if unit == "week" else 0)
    return times.zone.instants(days * _MICROSECONDS_IN_A_DAY)


def _difference(part: str, start: Times, end: Times) -> Tensor:
    """Counts the boundaries between two times. Only weeks are counted as whole spans of days."""
    unit = _named(part, _UNITS)
    if unit in _CLOCK_UNITS:
        elapsed = _truncate(unit, end) - _truncate(unit, start)
        return tf.truncatediv(elapsed, _SECONDS_IN[unit] * MICROSECONDS)
    first, last = start.local_seconds, end.local_seconds
    if unit in _MONTHS_IN:
        return _months(last) // _MONTHS_IN[unit] - _months(first) // _MONTHS_IN[unit]
    return tf.truncatediv(last // DAY - first // DAY, _SECONDS_IN[unit] // DAY)


def _interval(count: Tensor, part: str) -> Value:
    length = _SECONDS_IN[_named(part, _SECONDS_IN)] * MICROSECONDS
    return exact(lambda counted: counted * length)(count)


def _check_interval(part: str) -> None:
    if _named(part, _UNITS) in _MONTHS_IN:
        raise ValueError(f"{part.lower()} is not a fixed length of time. Count in days")


def _moved_by_days(sign: int) -> Overload:
    def compute(date: Tensor, days: Tensor) -> Value:
        return in_range(
            date + sign * _MICROSECONDS_IN_A_DAY * tf.clip_by_value(days, -(2**23), 2**23)
        )

    return Overload((DATE, BIGINT), DATE, compute)


def _days_later(times: Times, span: Tensor) -> Value:
    """Returns the same time of day on the clock, some days later."""
    moved = in_range(times.zone.local_times(times.instants) + span)
    return Value(times.zone.instants(moved.data), moved.valid)


def _from_epoch(seconds: Tensor) -> Value:
    microseconds = tf.math.rint(tf.clip_by_value(seconds, -1e12, 1e12) * MICROSECONDS)
    return in_range(tf.cast(microseconds, tf.int64))


def _epoch(microseconds: Tensor) -> Tensor:
    # Grappler would turn a plain division into a product, which rounds differently.
    return tf.math.divide_no_nan(tf.cast(microseconds, tf.float64), MICROSECONDS)


_on_clock = functools.partial(Overload, reads_clock=True)


_check_unit = functools.partial(_named, known=_UNITS)
_DIFFERENCE = [_on_clock((_PART, TIMESTAMP, TIMESTAMP), BIGINT, _difference, check=_check_unit)]

FUNCTIONS: Functions = {
    "+": [
        _moved_by_days(1),
        _on_clock((TIMESTAMP, DAYS), TIMESTAMP, _days_later),
        _on_clock((DAYS, TIMESTAMP), TIMESTAMP, lambda span, times: _days_later(times, span)),
        Overload((DAYS, DAYS), DAYS, exact(operator.add)),
        Overload((TIMESTAMP, INTERVAL), TIMESTAMP, lambda time, span: in_range(time + span)),
        Overload((INTERVAL, TIMESTAMP), TIMESTAMP, lambda span, time: in_range(time + span)),
        Overload((INTERVAL, INTERVAL), INTERVAL, exact(operator.add)),
    ],
    "-": [
        _moved_by_days(-1),
        Overload((DATE, DATE), BIGINT, lambda end, start: (end - start) // _MICROSECONDS_IN_A_DAY),
        Overload((TIMESTAMP, TIMESTAMP), INTERVAL, exact(operator.sub)),
        _on_clock((TIMESTAMP, DAYS), TIMESTAMP, lambda times, span: _days_later(times, -span)),
        Overload((DAYS, DAYS), DAYS, exact(operator.sub)),
        Overload((TIMESTAMP, INTERVAL), TIMESTAMP, lambda time, span: in_range(time - span)),
        Overload((INTERVAL, INTERVAL), INTERVAL, exact(operator.sub)),
    ],
    "*": [
        Overload((BIGINT, DAYS), DAYS, exact(operator.mul)),
        Overload((DAYS, BIGINT), DAYS, exact(operator.mul)),
        Overload((BIGINT, INTERVAL), INTERVAL, exact(operator.mul)),
        Overload((INTERVAL, BIGINT), INTERVAL, exact(operator.mul)),
    ],
    INTERVAL: [Overload((BIGINT, _PART), INTERVAL, _interval, check=_check_interval)],
    DAYS: [Overload((BIGINT, _PART), DAYS, _interval)],
    **{name: [_on_clock((TIMESTAMP,), BIGINT, functools.partial(_part, name))] for name in _PARTS},
    "date_part": [
        _on_clock((_PART, TIMESTAMP), BIGINT, _part, check=functools.partial(_named, known=_PARTS))
    ],
    "date_trunc": [_on_clock((_PART, TIMESTAMP), TIMESTAMP, _truncate, check=_check_unit)],
    "date_diff": _DIFFERENCE,
    "datediff": _DIFFERENCE,
    "epoch": [Overload((kind,), DOUBLE, _epoch) for kind in (TIMESTAMP, INTERVAL)],
    "to_timestamp": [Overload((DOUBLE,), TIMESTAMP, _from_epoch)],
    "make_date": [Overload((BIGINT, BIGINT, BIGINT), DATE, make_date)],
}
