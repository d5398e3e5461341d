"""The Gregorian calendar, on int64 tensors."""

from transforms.lazy import Tensor

DAY = 86_400
MICROSECONDS = 10**6
YEAR_1, END_OF_YEAR_9999 = -62_135_596_800, 253_402_300_799

_MARCH_0_TO_1970 = 719_468
_DAYS_OF_CENTURY = 36_525
"""The days of any hundred years from 1901 to 2099, in which each fourth year is a leap year."""


def take_apart(seconds: Tensor) -> dict[str, Tensor]:
    """Returns the calendar fields of times given in seconds since 1970. Monday is weekday 0.

    The arithmetic uses years that start on 1 March, which puts the leap day last.
    """
    days = seconds // DAY
    since_march_0 = days + _MARCH_0_TO_1970
    century = (4 * since_march_0 + 3) // 146_097
    day_of_century = since_march_0 - 146_097 * century // 4
    year_of_century = (4 * day_of_century + 3) // 1461
    since_march = day_of_century - 1461 * year_of_century // 4
    months = (5 * since_march + 2) // 153
    month = (months + 2) % 12 + 1
    year = 100 * century + year_of_century + months // 10
    return {
        "year": year,
        "quarter": (month + 2) // 3,
        "month": month,
        "day": since_march - (153 * months + 2) // 5 + 1,
        "day_of_year": days - days_since_1970(year, 1, 1) + 1,
        "weekday": (days + 3) % 7,
        "hour": seconds // 3600 % 24,
        "minute": seconds // 60 % 60,
        "second": seconds % 60,
    }


def days_since_1970(year: Tensor, month: Tensor, day: Tensor) -> Tensor:
    """Returns the number of days from 1 January 1970 to a date."""
    months = (month + 9) % 12
    years = year - months // 10
    leap_days = years // 4 - years // 100 + years // 400
    return 365 * years + leap_days + (153 * months + 2) // 5 + day - 1 - _MARCH_0_TO_1970


def in_century(microseconds: Tensor, first_year: int) -> Tensor:
    """Moves times by a hundred years, where they lie outside the hundred from `first_year` on.

    It takes NumPy arrays too.
    """
    start = days_since_1970(first_year, 1, 1) * DAY * MICROSECONDS
    return start + (microseconds - start) % (_DAYS_OF_CENTURY * DAY * MICROSECONDS)
