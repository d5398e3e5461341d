"""Recognises dates and times, and their format."""

import itertools
import re

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input import parsing
from pipeline.plan.infer import features
from pipeline.plan.infer.guess import Guess, quoted, tolerable, typed
from transforms.columns.spelling import Column

EPOCH_RANGES = {"epoch": r"^([12]\d|[6-9])\d{8}$", "epoch_ms": r"^([12]\d|[6-9])\d{11}$"}
RECENT_EPOCH_RANGES = {"epoch": r"^[12]\d{9}$", "epoch_ms": r"^[12]\d{12}$"}
"""Epoch times since 2001.

Earlier times have one digit less, as many ids do, so their column's name must clearly mean a time.
"""

_TIME_WORD = re.compile(r"(?i:(^|[\W_])(unix|time|date|ts$)|_at$)|[a-z](Time|Date)")
_TIME_NAME = re.compile(r"(?i)time|date|_at$|(^|_)ts$")
_DATE_NAME = re.compile(r"(?i)date|day$|_(at|on)$|joined|created|born")
_DATE_LIKE = (
    r"(?i)^(\d{4}-\d\d$|\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}($|[ T,])"
    r"|(\d{1,2}[-. ]+)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]+\d)"
)
_NUMERIC = [
    mark.join(parts)
    for year, mark in itertools.product(("%Y", "%y"), "/.-")
    for parts in (("%d", "%m", year), ("%m", "%d", year))
    if mark != "." or parts[0] == "%d"
]
_WORDED = [
    pattern.replace("%b", month)
    for month in ("%b", "%B")
    for pattern in ("%b %d %Y", "%b %d, %Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %Y")
]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = [date + time for date in ["%Y/%m/%d", *_NUMERIC, *_WORDED] for time in _TIMES]


def guess(name: str, values: pa.StringArray, column: Column) -> Guess | None:
    """Guesses the format of a column of dates or times. Returns None if the text is not dates."""
    dated = values.filter(pc.match_substring_regex(values, _DATE_LIKE))
    if 2 * len(dated) <= len(values):
        return None
    iso = typed(column, "timestamp")
    if _fits(values, iso):
        return Guess(iso)
    formats = (typed(column, "timestamp", format=pattern) for pattern in _FORMATS)
    readings = [
        reading for reading in formats if not parsing.parse(dated[:10], reading).faulty.all()
    ]
    results = [
        (parsing.parse(values, reading), reading) for reading in readings if _fits(values, reading)
    ]
    example = dated[0].as_py()[:40]
    if not results:
        return Guess(
            typed(column, "string"),
            warning=f"looks like dates, such as {example!r}, but in no one known format, so it is"
            " read as text. If all are spelt alike, give it `type: timestamp` and a `format`."
            " Otherwise, give them one spelling in the file.",
        )
    fewest = min(parsed.faulty.sum() for parsed, _ in results)
    (best, reading), *rivals = [result for result in results if result[0].faulty.sum() == fewest]
    for parsed, rival in rivals:
        if not parsed.values.equals(best.values):
            return Guess(
                typed(column, "string"),
                ambiguity=f"has dates such as {example!r}, in which day and month are ambiguous."
                f" Set {quoted(name, reading)} or {quoted(name, rival)}.",
            )
    return Guess(reading)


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


def serial_date_warning(name: str, numbers: pa.StringArray) -> str:
    """Warns of numbers that a spreadsheet would show as dates from 1982 to 2036."""
    if not (_DATE_NAME.search(name) and 0 < _count(numbers, r"^[34]\d{4}([.,]|$)") == len(numbers)):
        return ""
    setting = quoted(name, Column(type="timestamp", format="excel"))
    return f"is read as numbers. If those are a spreadsheet's dates, set {setting}."


def _count(values: pa.StringArray, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(values, pattern)).as_py() or 0)


def _fits(values: pa.StringArray, column: Column) -> bool:
    """Whether nearly all values parse in the column's format.

    A stray cell that only looks like a date, such as 2023-02-29, does not rule the format out.
    """
    faults = int(parsing.parse(values, column).faulty.sum())
    return tolerable(faults, len(values)) or (faults == 1 and len(values) == 2)
