"""Reads the values that a config gives for a column, such as a filter's bounds."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from pipeline.errors import ConfigError
from pipeline.input import parsing
from transforms.columns.spelling import COUNTED_TIMES, Column

_YEAR_OR_DATE = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])([0-2]\d|3[01]))?")


def parsed(name: str, column: Column, given: Iterable[object]) -> pa.Array:
    """Parses config values as the column's cells are, or else as plain numbers or ISO 8601."""
    values = [_value(name, column, value) for value in given]
    return pa.concat_arrays([parsing.parse(pa.nulls(0), column.item).values, *values])


def _value(name: str, column: Column, value: object) -> pa.Array:
    text, kind = str(value), column.column_type
    if kind.is_time and isinstance(value, float):
        text = text.removesuffix(".0")
    if column.format in COUNTED_TIMES and kind.is_time and _YEAR_OR_DATE.fullmatch(text):
        raise ConfigError(
            f"{text} may be a date, or a count as {name!r} has them. Write it like 2024-01-31."
        )
    for spelling in _spellings(column, is_number=not isinstance(value, str)):
        result = parsing.parse(pa.array([text]), spelling)
        if not result.faulty.any():
            return result.values
    hint = " Spell it as the cells are, or like 2024-01-31." if kind.is_time else ""
    raise ConfigError(f"{text!r} is no value of the {kind.name} column {name!r}.{hint}")


def _spellings(column: Column, *, is_number: bool) -> Iterator[Column]:
    """Yields the spellings to try for a config value, in order.

    A number in the config has a decimal point and no unit, however the cells are spelt.
    """
    if column.column_type.is_time or not is_number:
        yield column.changed(missing=(), verbatim=None)
    yield Column(type=column.type, zone=column.zone)
