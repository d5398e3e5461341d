"""Recognises numbers, and their decimal and thousands marks."""

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import Column
from pipeline.formats import parsing
from pipeline.planning.inference.guess import Guess, tolerable, typed

_MARKS = [(None, None), (",", None), (None, ","), (",", "."), (None, " "), (",", " "), (None, "'")]
_DECORATED = r"^[-+(]?\p{Sc}? ?[-+]?\d[\d.,' ]*\)?( ?(%|\p{Sc}|[\pL°]{1,3}))?$"


def guess(values: pa.StringArray, column: Column, decimal: str | None) -> Guess | None:
    """Returns None for text that is no number.

    Args:
        values: The cells that are not missing.
        decimal: The decimal mark that other columns leave no doubt about.
    """
    if not _share(values, r"\d|(?i)inf"):
        return None
    if _share(values, r"^[-+]?0\d+$") and not _share(values, r"[.,]"):
        return Guess(typed(column, "string"))
    readings = _best_readings(values, column, decimal)
    if not readings:
        return _lookalike(values, column)
    best = parsing.parse(values, readings[0])
    if any(not _same(parsing.parse(values, other).values, best.values) for other in readings[1:]):
        example = values.filter(pc.match_substring(values, ","))[0].as_py()
        return Guess(
            typed(column, "string"),
            ambiguity=f"has {example!r}, whose comma may be a decimal or a thousands mark. Set"
            ' `decimal: ","` or `thousands: ","` for the column or under `input`.',
        )
    numbers = values.filter(~best.faulty)
    point = "," if readings[0].decimal == "," or readings[0].thousands == "." else "."
    if _share(numbers, rf"[{point}eEiI]"):
        return Guess(readings[0])
    whole = typed(readings[0], "int")
    return Guess(typed(column, "string") if parsing.parse(numbers, whole).faulty.any() else whole)


def certain_decimal(values: pa.StringArray) -> str | None:
    """Returns the mark that most values have before a number of digits other than three."""
    for mark in ",.":
        if _share(values, rf"^[-+]?[\d.,' ]*\d[{mark}](\d{{1,2}}|\d{{4,}})$") > 0.5:
            return mark
    return None


def _best_readings(values: pa.StringArray, column: Column, decimal: str | None) -> list[Column]:
    given = typed(column, "float")
    faults = [int(parsing.parse(values, given).faulty.sum())]
    readings = [given]
    if not column.thousands and (faults[0] or decimal == "," or column.decimal == ","):
        for point, thousands in _MARKS[1:]:
            if column.decimal in (None, point or "."):
                readings.append(typed(column, "float", decimal=point, thousands=thousands))
                faults.append(int(parsing.parse(values, readings[-1]).faulty.sum()))
    if not tolerable(min(faults), len(values)):
        return []
    best = [one for one, count in zip(readings, faults, strict=True) if count == min(faults)]
    if not _share(values, "[.,]"):
        return best[:1]
    agreeing = [one for one in best if (one.decimal or ".") == decimal]
    return agreeing or (best[:1] if best[0] is given else best)


def _lookalike(values: pa.StringArray, column: Column) -> Guess | None:
    if _share(values, _DECORATED) < (0.9 if _share(values, r"\d\pL") > 0.1 else 0.5):
        return None
    odd = values.filter(parsing.parse(values, typed(column, "float")).faulty)[0].as_py()
    return Guess(
        typed(column, "string"),
        warning=f"looks like numbers, but is read as text because of values such as {odd[:40]!r}."
        " If it is a number, set its type to float, with `missing`, `decimal` or `thousands`.",
    )


def _share(values: pa.StringArray, pattern: str) -> float:
    return float(pc.mean(pc.match_substring_regex(values, pattern)).as_py() or 0)


def _same(left: pa.Array, right: pa.Array) -> bool:
    return bool(left.view(pa.int32()).equals(right.view(pa.int32())))
