"""Finds columns that parse as numbers or times, and that may well mean something else."""

import datetime
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input import parsing
from pipeline.input.parsing.strings import share
from pipeline.plan.infer import features, times
from pipeline.plan.infer.guess import AS_TEXT, Remark, as_text, typed
from transforms.columns.spelling import MISSING_MARKERS, Column

_WITH_POINTS = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$"
_BELOW_THOUSAND, _HUNDREDS = r"^[-+]?\d{1,3}$", r"^[-+]?[1-9]\d\d$"
_E_CODE = r"^\d+E\d+$"
_SHOWN_BY_SPREADSHEET = r"^\d(\.\d{1,5})?E\+\d\d$"
_ID_LIST = r"^(0|[1-9]\d*)(,(0|[1-9]\d*))*$"
_NAMED_DATE = re.compile(r"(?i:(^|[\W_])date($|[\W_]))|[a-z]Date$")
_DIGIT_FORMATS = {"%Y%m%d": 8, "%d%m%Y": 8, "%m%d%Y": 8, "%y%m%d": 6, "%d%m%y": 6, "%m%d%y": 6}
_MAX_MARKERS = 20


def of_numbers(
    name: str, values: pa.StringArray, column: Column, *, is_point_certain: bool
) -> Iterator[Remark]:
    """Yields a stop for each other reading of text that inference has taken for numbers.

    Args:
        values: The cells that are not missing.
        is_point_certain: Whether the format or another column shows that a point is decimal.
    """
    as_float = typed(column, "float")
    may_be_grouped = (
        not is_point_certain and share(values, f"{_WITH_POINTS}|{_BELOW_THOUSAND}") == 1
    )
    if may_be_grouped and share(values, _WITH_POINTS) and share(values, _HUNDREDS):
        yield Remark(
            "thousands_points",
            f"has {_example(values, _WITH_POINTS)} beside {_example(values, _HUNDREDS)}, and three"
            " digits after every point.",
            {
                "If points mark thousands": typed(column, "int", thousands="."),
                "If points are decimal": as_float,
            },
        )
    if share(values, _E_CODE) > 0.5:
        yield Remark(
            "e_codes",
            f"has values such as {_example(values, _E_CODE)}, which may be codes.",
            {
                "If they are codes": as_text(column),
                "If they are numbers with an exponent": as_float,
            },
        )
    if features.is_code(name) and share(values, _SHOWN_BY_SPREADSHEET):
        yield Remark(
            "rounded_ids",
            f"has ids such as {_example(values, _SHOWN_BY_SPREADSHEET)}. A spreadsheet has rounded"
            " them, so different ids are equal. Export the column again as text.",
            {"If they are amounts": as_float},
        )


def of_commas(values: pa.StringArray, column: Column, *, is_label: bool) -> Iterator[Remark]:
    """Yields a stop if numbers with a decimal comma, such as `4` and `1,3`, may be lists of ids.

    A program that writes `4` for a whole number would not write `2,10` for a fraction. A label is
    in doubt even without such a cell.
    """
    are_id_lists = share(values, _ID_LIST) == 1 and 0 < share(values, ",") < 1
    if column.decimal == "," and are_id_lists and (is_label or share(values, r",\d*0$")):
        yield Remark(
            "comma_lists",
            f"has {_example(values, ',')} beside {_example(values, '^[^,]+$')}.",
            {
                "If they are lists of ids": as_text(column).changed(separator=","),
                "If they are fractions": column,
            },
        )


def of_serial_dates(name: str, values: pa.StringArray, column: Column) -> Iterator[Remark]:
    """Yields a stop for numbers that a spreadsheet would show as dates from 1982 to 2036."""
    if times.DATE_NAME.search(name) and share(values, r"^[34]\d{4}([.,]|$)") == 1:
        yield Remark(
            "serial_dates",
            f"has numbers such as {values[0].as_py()}, which may count days as a spreadsheet does.",
            {
                "If they are dates": typed(column, "timestamp", format="excel"),
                "If they are amounts": column,
            },
        )


def of_date_digits(name: str, values: pa.StringArray, column: Column) -> Iterator[Remark]:
    """Yields a stop for digits such as 17082021 under a name such as `order_date`."""
    dated = values.filter(pc.not_equal(values, "0"))
    if not _NAMED_DATE.search(name) or share(dated, r"^\d{6,8}$") < 1:
        return
    markers = ("0", *MISSING_MARKERS[1:]) if len(dated) < len(values) else column.missing
    readings = {}
    for pattern, digits in _DIGIT_FORMATS.items():
        reading = typed(column, "timestamp", format=pattern, missing=markers)
        if (
            share(dated, rf"^\d{{{digits}}}$") == 1
            and not parsing.parse(dated, reading).faulty.any()
        ):
            first_year = 1969 if reading.lacks_century else None
            readings[f"If they are dates as in {pattern}"] = reading.changed(first_year=first_year)
    remedy = "" if readings else " For dates, save them in the file as in 2024-01-31."
    predicate = f"has digits such as {dated[0].as_py()!r}, which may be dates.{remedy}"
    yield Remark("date_digits", predicate, readings | {"If they are no dates": column})


def of_century(values: pa.StringArray, column: Column) -> Iterator[Remark]:
    """Yields a stop for years of two digits that spreadsheets and `strptime` read differently."""
    if not column.lacks_century:
        return
    doubtful = values.filter(times.are_in_doubtful_years(parsing.parse(values, column).values))
    if len(doubtful):
        first_year = min(datetime.date.today().year - 99, 2000)
        yield Remark(
            "two_digit_years",
            f"has dates such as {doubtful[0].as_py()!r}, which do not tell their century.",
            {
                "If none is after this year": column.changed(first_year=first_year),
                "If they are from 1969 to 2068": column.changed(first_year=1969),
            },
        )


def of_faults(
    values: pa.StringArray, column: Column, rows: int, max_rejected: float
) -> Iterator[Remark]:
    """Yields a stop if the guessed type would make the run reject too many of the rows."""
    faulty = values.filter(parsing.parse(values, column).faulty)
    if len(faulty) <= max_rejected * rows:
        return
    distinct, readings = sorted(faulty.unique().to_pylist()), {AS_TEXT: as_text(column)}
    if len(distinct) <= _MAX_MARKERS:
        markers = (*distinct, *(column.missing or MISSING_MARKERS[1:]))
        readings["If they stand for a missing value"] = column.changed(missing=markers)
    yield Remark(
        "mixed_values",
        f"is mostly of the type {column.type}, but {len(faulty):,} of {len(values):,} sampled cells"
        f" are not, such as {distinct[0][:40]!r}.",
        readings,
        rejected_share=len(faulty) / rows,
    )


def _example(values: pa.StringArray, pattern: str) -> str:
    return repr(values.filter(pc.match_substring_regex(values, pattern))[0].as_py())
