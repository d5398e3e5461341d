"""Recognises dates and times, and their format."""

import itertools
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input import parsing
from pipeline.input.parsing.parsed import Parsed
from pipeline.input.parsing.strings import share
from pipeline.plan.infer import features
from pipeline.plan.infer.guess import AS_TEXT, RARE, Guess, Remark, as_text, tolerable, typed
from transforms.columns import dates
from transforms.columns.arrays import Mask
from transforms.columns.spelling import Column

EPOCH_RANGES = {"epoch": r"^([12]\d|[6-9])\d{8}$", "epoch_ms": r"^([12]\d|[6-9])\d{11}$"}
RECENT_EPOCH_RANGES = {"epoch": r"^[12]\d{9}$", "epoch_ms": r"^[12]\d{12}$"}
"""Epoch times since 2001.

Earlier times have one digit less, as many ids do, so their column's name must clearly mean a time.
"""

_TIME_WORD = re.compile(r"(?i:(^|[\W_])(unix|time|date|ts$)|_at$)|[a-z](Time|Date)")
_TIME_NAME = re.compile(r"(?i)time|date|_at$|(^|_)ts$")
DATE_NAME = re.compile(r"(?i)date|day$|_(at|on)$|joined|created|born")
_DATE_LIKE = (
    r"(?i)^(\d{4}-\d\d$|\d{8}T\d{4}|\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}($|[ T,])"
    r"|(\d{1,2}[-. ]+)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]+\d)"
)
_VERSION = r"^\d{1,2}\.\d{1,2}\.\d{1,3}$"
_MONTH_AND_DAY = r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_MAX_FORMATS, _PROBED_CELLS = 3, 10
_NUMERIC = [
    mark.join(parts)
    for year, mark in itertools.product(("%Y", "%y"), "/.-")
    for parts in (("%d", "%m", year), ("%m", "%d", year))
    if mark != "." or parts[0] == "%d"
]
_WORDED = [
    pattern.replace("%b", month)
    for month in ("%b", "%B")
    for pattern in ("%b %d %Y", "%b %d, %Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %Y", "%b-%Y")
]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = [date + time for date in ["%Y/%m/%d", *_NUMERIC, *_WORDED] for time in _TIMES]


def guess(values: pa.StringArray, column: Column) -> Guess | None:
    """Guesses the formats of a column of dates or times. Returns None if the text is not dates."""
    dated = values.filter(pc.match_substring_regex(values, _DATE_LIKE))
    if 2 * len(dated) <= len(values):
        return None
    formats, doubt = _formats(dated, column)
    reading = _in_formats(column, formats)
    if doubt:
        return Guess(reading, (doubt,))
    if formats and _fits(values, reading):
        listed = " and ".join(pattern or "ISO 8601" for pattern in formats)
        several = Remark("date_formats", f"is read in the date formats {listed}.")
        return Guess(reading, (several,) if len(formats) > 1 else ())
    if share(dated, _VERSION) > 0.5:
        return None
    odd = values.filter(parsing.parse(values, reading).faulty)[0].as_py()[:40]
    remark = Remark(
        "unknown_date_format",
        f"looks like dates, but no known format reads {odd!r}. For dates, give it `type:"
        " timestamp` with a `format`, and `other_formats` if there are several.",
        {AS_TEXT: as_text(column)},
    )
    return Guess(as_text(column), (remark,))


def compact_format(name: str, whole_numbers: pa.StringArray) -> str | None:
    """Returns the format of numbers that are dates, such as 20240131 or 970131, or else None.

    Under a name such as `order_id` they are not. Six digits need a name such as `date`, and a year
    that cannot be a day.
    """

    def all_match(pattern: str) -> bool:
        return share(whole_numbers, f"^{pattern}{_MONTH_AND_DAY}$") >= 1 - RARE

    is_named_as_date = DATE_NAME.search(name)
    if all_match(r"(19|20)\d\d") and (is_named_as_date or not features.is_code(name)):
        return "%Y%m%d"
    has_short_years = is_named_as_date and all_match(r"\d\d") and share(whole_numbers, "^[4-9]")
    return "%y%m%d" if has_short_years else None


def are_in_doubtful_years(instants: pa.Int64Array) -> Mask:
    """Tells which times lie from 2030 on. Of two digits, a spreadsheet makes 1930 and later."""
    return instants.to_numpy() >= dates.days_since_1970(2030, 1, 1) * dates.DAY * dates.MICROSECONDS


def epoch_format(name: str, whole_numbers: pa.StringArray) -> str | None:
    """Returns `epoch` or `epoch_ms` for a column of counts since 1970, or else None.

    The column's name must suggest a time, and nearly all values must lie from 1989 to 2065.
    """
    if not _TIME_NAME.search(name):
        return None
    is_surely_time = _TIME_WORD.search(name) and not features.is_code(name)
    for unit, pattern in (EPOCH_RANGES if is_surely_time else RECENT_EPOCH_RANGES).items():
        if tolerable(len(whole_numbers) - _count(whole_numbers, pattern), len(whole_numbers)):
            return unit
    return None


def _formats(dated: pa.StringArray, column: Column) -> tuple[list[str | None], Remark | None]:
    """Returns the formats that read the cells, the commonest first, and any doubt about them.

    A few stray cells raise no doubt. They get no format, and so are rejected.
    """
    formats: list[str | None] = []
    unread = dated
    while len(unread) and len(formats) < _MAX_FORMATS:
        if not (candidates := _best_formats(unread, column)):
            break
        best, example = candidates[0], unread[0].as_py()[:40]
        doubt = _on_rivals(column, formats, candidates, example) if len(candidates) > 1 else None
        if formats and _contradicts(dated, column, formats, best):
            doubt = Remark(
                "mixed_date_orders",
                f"has dates with the day first and dates with the month first, such as {example!r}."
                " Give them one spelling in the file.",
                {AS_TEXT: as_text(column)},
            )
        if doubt:
            are_strays = formats and len(unread) <= RARE * len(dated)
            return (formats, None) if are_strays else ([*formats, best], doubt)
        formats.append(best)
        unread = unread.filter(parsing.parse(unread, _in_formats(column, [best])).faulty)
    return formats, None


def _best_formats(dated: pa.StringArray, column: Column) -> list[str | None]:
    """Returns the format that reads the most cells, and any that reads as many otherwise."""

    def parse(text: pa.StringArray, pattern: str | None) -> Parsed:
        return parsing.parse(text, _in_formats(column, [pattern]))

    if not parse(dated, None).faulty.all():
        return [None]
    probed = dated[:: max(len(dated) // _PROBED_CELLS, 1)]
    possible = (pattern for pattern in _FORMATS if not parse(probed, pattern).faulty.all())
    results = {pattern: parse(dated, pattern) for pattern in possible}
    if not results:
        return []
    best = min(results.values(), key=lambda parsed: parsed.faulty.sum())
    by_result: dict[bytes, str | None] = {}
    for pattern, parsed in results.items():
        if parsed.faulty.sum() == best.faulty.sum() and not (parsed.faulty | best.faulty).all():
            by_result.setdefault(parsed.values.to_numpy().tobytes(), pattern)
    return list(by_result.values())


def _on_rivals(
    column: Column, formats: Sequence[str | None], rivals: Sequence[str | None], example: str
) -> Remark:
    return Remark(
        "ambiguous_dates",
        f"has dates such as {example!r}, in which day and month are ambiguous.",
        {
            f"If the {'day' if str(rival).startswith('%d') else 'month'} is first": _in_formats(
                column, [*formats, rival]
            )
            for rival in rivals
        },
    )


def _contradicts(
    dated: pa.StringArray, column: Column, formats: Sequence[str | None], further: str | None
) -> bool:
    """Whether a further format reads a cell otherwise than the earlier formats do."""
    known, new = (parsing.parse(dated, _in_formats(column, own)) for own in (formats, [further]))
    read_by_both = ~(known.faulty | new.faulty)
    return not known.values.filter(read_by_both).equals(new.values.filter(read_by_both))


def _in_formats(column: Column, formats: Sequence[str | None]) -> Column:
    """Returns the column as times. ISO 8601, which is None, can only be the first format."""
    first, *others = sorted(formats, key=bool) or [None]
    return typed(column, "timestamp", format=first, other_formats=tuple(others))


def _count(values: pa.StringArray, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(values, pattern)).as_py() or 0)


def _fits(values: pa.StringArray, column: Column) -> bool:
    """Whether nearly all values parse in the column's format.

    A stray cell that only looks like a date, such as 2023-02-29, does not rule the format out.
    """
    faults = int(parsing.parse(values, column).faulty.sum())
    return tolerable(faults, len(values)) or (faults == 1 and len(values) == 2)
