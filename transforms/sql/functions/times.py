"""The functions of dates and times, in UTC. A time outside the years 1 to 9999 is NULL."""

import functools
import operator
from collections.abc import Callable, Collection

from transforms import dates
from transforms.dates import DAY
from transforms.lazy import Tensor, tf
from transforms.options import suggest
from transforms.sql.functions.maths import exact
from transforms.sql.overloads import Fixed, Functions, Overload
from transforms.sql.values import BIGINT, DATE, DOUBLE, INTERVAL, TIMESTAMP, VARCHAR, Value, all_of

_PART = Fixed(VARCHAR, "'part'")

_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_UNITS = [*_SECONDS_IN, *_MONTHS_IN]


def in_range(seconds: Tensor) -> Value:
    """Returns seconds since 1970 as a timestamp."""
    return Value(seconds, (seconds >= dates.YEAR_1) & (seconds <= dates.END_OF_YEAR_9999))


def make_date(year: Tensor, month: Tensor, day: Tensor) -> Value:
    """Returns a date, or NULL if the calendar has none such."""
    seconds = dates.days_since_1970(year, month, day) * DAY
    parts = dates.take_apart(seconds)
    exists = all_of(parts["year"] == year, parts["month"] == month, parts["day"] == day)
    return Value(seconds, exists & in_range(seconds).valid)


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


def _truncate(part: str, seconds: Tensor) -> Tensor:
    unit = _named(part, _UNITS)
    if unit == "week":
        return (seconds // DAY - _weekday(seconds)) * DAY
    if unit in _SECONDS_IN:
        return seconds - seconds % _SECONDS_IN[unit]
    months = _months(seconds) // _MONTHS_IN[unit] * _MONTHS_IN[unit]
    return dates.days_since_1970(months // 12, months % 12 + 1, 1) * DAY


def _difference(part: str, start: Tensor, end: Tensor) -> Tensor:
    """Counts the boundaries between two times. Only weeks are counted as whole spans of days."""
    unit = _named(part, _UNITS)
    if unit == "week":
        return tf.truncatediv(end // DAY - start // DAY, 7)
    if unit in _SECONDS_IN:
        return end // _SECONDS_IN[unit] - start // _SECONDS_IN[unit]
    return _months(end) // _MONTHS_IN[unit] - _months(start) // _MONTHS_IN[unit]


def _interval(count: Tensor, part: str) -> Value:
    seconds = _SECONDS_IN[_named(part, _SECONDS_IN)]
    return exact(lambda counted: counted * seconds)(count)


def _check_interval(part: str) -> None:
    if _named(part, _UNITS) in _MONTHS_IN:
        raise ValueError(f"{part.lower()} is not a fixed length of time. Count in days")


def _moved_by_days(sign: int) -> Overload:
    def compute(date: Tensor, days: Tensor) -> Value:
        return in_range(date + sign * DAY * tf.clip_by_value(days, -(2**32), 2**32))

    return Overload((DATE, BIGINT), DATE, compute)


def _from_epoch(seconds: Tensor) -> Value:
    return in_range(tf.cast(tf.floor(tf.clip_by_value(seconds, -1e15, 1e15)), tf.int64))


_check_unit = functools.partial(_named, known=_UNITS)
_DIFFERENCE = [Overload((_PART, TIMESTAMP, TIMESTAMP), BIGINT, _difference, check=_check_unit)]

FUNCTIONS: Functions = {
    "+": [
        _moved_by_days(1),
        Overload((TIMESTAMP, INTERVAL), TIMESTAMP, lambda time, span: in_range(time + span)),
        Overload((INTERVAL, TIMESTAMP), TIMESTAMP, lambda span, time: in_range(time + span)),
        Overload((INTERVAL, INTERVAL), INTERVAL, exact(operator.add)),
    ],
    "-": [
        _moved_by_days(-1),
        Overload((DATE, DATE), BIGINT, lambda end, start: (end - start) // DAY),
        Overload((TIMESTAMP, TIMESTAMP), INTERVAL, exact(operator.sub)),
        Overload((TIMESTAMP, INTERVAL), TIMESTAMP, lambda time, span: in_range(time - span)),
        Overload((INTERVAL, INTERVAL), INTERVAL, exact(operator.sub)),
    ],
    "*": [
        Overload((BIGINT, INTERVAL), INTERVAL, exact(operator.mul)),
        Overload((INTERVAL, BIGINT), INTERVAL, exact(operator.mul)),
    ],
    "INTERVAL": [Overload((BIGINT, _PART), INTERVAL, _interval, check=_check_interval)],
    **{name: [Overload((TIMESTAMP,), BIGINT, part)] for name, part in _PARTS.items()},
    "date_part": [
        Overload(
            (_PART, TIMESTAMP),
            BIGINT,
            lambda part, seconds: _PARTS[_named(part, _PARTS)](seconds),
            check=functools.partial(_named, known=_PARTS),
        )
    ],
    "date_trunc": [Overload((_PART, TIMESTAMP), TIMESTAMP, _truncate, check=_check_unit)],
    "date_diff": _DIFFERENCE,
    "datediff": _DIFFERENCE,
    "epoch": [
        Overload((kind,), DOUBLE, lambda seconds: tf.cast(seconds, tf.float64))
        for kind in (TIMESTAMP, INTERVAL)
    ],
    "to_timestamp": [Overload((DOUBLE,), TIMESTAMP, _from_epoch)],
    "make_date": [Overload((BIGINT, BIGINT, BIGINT), DATE, make_date)],
}
