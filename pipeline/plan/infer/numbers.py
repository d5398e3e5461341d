"""Recognises numbers, their decimal and thousands marks, and their unit."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input import parsing
from pipeline.input.parsing import units
from pipeline.input.parsing.strings import share
from pipeline.plan.infer.guess import AS_TEXT, RARE, Guess, Remark, as_text, tolerable, typed
from transforms.columns.spelling import MISSING_MARKERS, SPACES, Column

LEADING_ZERO = r"^[-+]?0\d+$"
DASHES = ("-", "\N{EN DASH}", "\N{EM DASH}")

_MARKS = [(None, None), (",", None), (None, ","), (",", "."), (None, " "), (",", " "), (None, "'")]
_SYMBOL = r"[A-Z]{0,2}\p{Sc}|%"
_UNIT = rf"{_SYMBOL}|[\pL°]{{1,3}}"
_DECORATED = rf"^[-+(]?\p{{Sc}}? ?[-+]?\d[\d.,' ]*\)?({SPACES}({_UNIT}))?$"
_POINT_CURRENCIES = ("$", "£", "¥")
_AMOUNT = r"\d\s|\p{Sc}|%|^\d+[.,]\d+\pL"
_MARK_KEYS = ("decimal", "thousands")
_MAX_MARKERS = 5


def guess(values: pa.StringArray, column: Column, decimal: str | None) -> Guess | None:
    """Guesses how a column of numbers is spelt. Returns None if the text is not numbers.

    Args:
        values: The cells that are not missing.
        decimal: The decimal mark that other columns leave no doubt about.
    """
    if not share(values, r"\d|(?i)inf"):
        return None
    if share(values, LEADING_ZERO) and not share(values, r"[.,]"):
        return Guess(typed(column, "string"))
    is_dash = pc.is_in(values, pa.array(DASHES))
    if column.missing is None and pc.any(is_dash).as_py():
        dashes = sorted(values.filter(is_dash).unique().to_pylist())
        marked = column.changed(missing=(*dashes, *MISSING_MARKERS[1:]))
        numbers = guess(values.filter(pc.invert(is_dash)), marked, decimal)
        if numbers and numbers.column.column_type.is_number:
            return numbers
    plain = _as_numbers(values, column, decimal)
    with_symbol = None if column.unit else with_unit(values, column, decimal)
    return with_symbol or plain or _lookalike(values, column, decimal)


def despite_zeros(values: pa.StringArray, column: Column) -> Guess | None:
    """Guesses numbers if only a few values have a leading zero, and else returns None.

    This is for columns whose order matters.
    """
    padded = round(share(values, LEADING_ZERO) * len(values))
    are_few = padded and tolerable(padded, len(values))
    return _as_numbers(values, column, None) if are_few else None


def with_unit(
    values: pa.StringArray, column: Column, decimal: str | None, kinds: str = _SYMBOL
) -> Guess | None:
    """Guesses numbers with a unit, which is the commonest match of the pattern `kinds`.

    The default pattern matches a currency or %. A unit that the column declares is kept.
    """
    unit = column.unit or _commonest_unit(values, kinds)
    if not unit:
        return None
    decimal = decimal or ("." if unit in _POINT_CURRENCIES else None)
    unit_guess = _as_numbers(values, column.changed(unit=unit), decimal)
    if not unit_guess or column.unit:
        return unit_guess
    # Among `10%` and `20%`, a common `<1%` says that these are categories.
    fault_share = parsing.parse(values, unit_guess.column).faulty.mean()
    return unit_guess if fault_share <= RARE else None


def certain_decimal(values: pa.StringArray) -> str | None:
    """Returns the decimal mark, if the values leave no doubt about it.

    Most values must have the mark before a number of digits other than three. So `1,5` shows a
    decimal comma, and `1,500` shows nothing.
    """
    for mark in ",.":
        if share(values, rf"^[-+]?[\d.,' ]*\d[{mark}](\d{{1,2}}|\d{{4,}})$") > 0.5:
            return mark
    return None


def _as_numbers(values: pa.StringArray, column: Column, decimal: str | None) -> Guess | None:
    as_float = typed(column, "float")
    plain = parsing.parse(values, as_float)
    readings = _best_readings(values, as_float, int(plain.faulty.sum()), decimal)
    if not readings:
        return None
    best = plain if readings[0] is as_float else parsing.parse(values, readings[0])
    if any(
        not _same(parsing.parse(values, reading).values, best.values) for reading in readings[1:]
    ):
        example = values.filter(pc.match_substring(values, ","))[0].as_py()
        as_decimal, as_thousands = (as_float.changed(**{key: ","}) for key in _MARK_KEYS)
        remark = Remark(
            "ambiguous_comma",
            f"has {example!r}, whose comma may be a decimal or a thousands mark. Under `input`,"
            " either setting holds for all columns.",
            {"If commas are decimal": as_decimal, "If commas mark thousands": as_thousands},
        )
        return Guess(readings[0], (remark,))
    parsed_by_both = ~(plain.faulty | best.faulty)
    is_rescaled = not _same(plain.values.filter(parsed_by_both), best.values.filter(parsed_by_both))
    if is_rescaled and decimal != "," and 0 < plain.faulty.mean() <= RARE:
        example = values.filter(plain.faulty)[0].as_py()
        remark = Remark(
            "thousands_points",
            f"has a few cells such as {example[:40]!r}, by which its points mark thousands.",
            {
                "If points mark thousands": readings[0],
                "If points are decimal, and those cells are to be rejected": as_float,
            },
        )
        return Guess(as_float, (remark,))
    numbers, whole = values.filter(~best.faulty), typed(readings[0], "int")
    point = "," if readings[0].decimal == "," or readings[0].thousands == "." else "."
    with_point = share(units.bare(numbers, column)[0], rf"[{point}eEiI]")
    if column.unit == "%" or with_point > RARE:
        return Guess(readings[0])
    if not parsing.parse(numbers, whole).faulty.any():
        return Guess(whole)
    return Guess(readings[0] if with_point else typed(column, "string", unit=None))


def _best_readings(
    values: pa.StringArray, given: Column, given_faults: int, decimal: str | None
) -> list[Column]:
    """Returns the spellings with the fewest faults, among `given` and its variants in marks."""
    readings, faults = [given], [given_faults]
    if not given.thousands and (given_faults or decimal == "," or given.decimal == ","):
        for point, thousands in _MARKS[1:]:
            if given.decimal in (None, point or "."):
                readings.append(typed(given, "float", decimal=point, thousands=thousands))
                faults.append(int(parsing.parse(values, readings[-1]).faulty.sum()))
    if not tolerable(min(faults), len(values)):
        return []
    best = [
        reading for reading, count in zip(readings, faults, strict=True) if count == min(faults)
    ]
    if not share(values, "[.,]"):
        return best[:1]
    agreeing = [reading for reading in best if (reading.decimal or ".") == decimal]
    return agreeing or (best[:1] if best[0] is given else best)


def _commonest_unit(values: pa.StringArray, kinds: str) -> str | None:
    before, after = rf"^[-+(]*(?P<before>{kinds})", rf"\d{SPACES}(?P<after>{kinds})\)?$"
    pattern = rf"{before}{SPACES}[-+(]?[\d.]|{after}"
    matches = pc.extract_regex(values.filter(pc.match_substring_regex(values, kinds)), pattern)
    matches = matches.drop_null()
    if not len(matches):
        return None
    counts = pc.binary_join_element_wise(*matches.flatten(), "").value_counts().to_pylist()
    return min(counts, key=lambda entry: (-entry["counts"], entry["values"]))["values"]


def _lookalike(values: pa.StringArray, column: Column, decimal: str | None) -> Guess | None:
    """Guesses text that is nearly numbers, such as `12 kg`, or `3` beside `unknown`.

    Codes such as `12A` and `720p`, and numbers among many other words, are left to be strings.
    """
    decorated_share = share(values, _DECORATED)
    if decorated_share <= (0.9 if share(values, r"\d\pL") > 0.1 else 0.5):
        return None
    example = values.filter(parsing.parse(values, typed(column, "float")).faulty)[0].as_py()[:40]
    numbers = _with_markers(values, column, decimal) or with_unit(values, column, decimal, _UNIT)
    unit, readings = numbers and numbers.column.unit, {AS_TEXT: as_text(column)}
    is_rare_unit = unit and share(values, re.escape(unit)) <= 0.5
    if numbers and numbers.column.column_type.is_number and not is_rare_unit:
        if unit and pc.all(pc.ends_with(values, unit)).as_py():
            remark = Remark("unit_in_cells", f"is read as numbers of {unit!r}.")
            return numbers.remarking(remark) if share(values, _AMOUNT) else None
        readings = {"If the column is numbers": numbers.column} | readings
    elif decorated_share < 0.9 or share(values, _AMOUNT) <= 0.1:
        return None
    remedy = "" if len(readings) > 1 else " For numbers, give all cells one unit in the file."
    predicate = f"looks like numbers, but has values such as {example!r}.{remedy}"
    return Guess(as_text(column), (Remark("numbers_in_text", predicate, readings),))


def _with_markers(values: pa.StringArray, column: Column, decimal: str | None) -> Guess | None:
    """Guesses numbers among which a few words, such as `n.d.` or `unknown`, mean "missing"."""
    has_digits = pc.match_substring_regex(values, r"\d")
    words = sorted(values.filter(pc.invert(has_digits)).unique().to_pylist())
    if not 0 < len(words) <= _MAX_MARKERS:
        return None
    marked = column.changed(missing=(*words, *(column.missing or MISSING_MARKERS[1:])))
    numbers = values.filter(has_digits)
    return _as_numbers(numbers, marked, decimal) or with_unit(numbers, marked, decimal, _UNIT)


def _same(left: pa.Array, right: pa.Array) -> bool:
    return bool(left.view(pa.int64()).equals(right.view(pa.int64())))
