"""Guesses each column's type from a sample."""

import re
from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import MISSING_MARKERS, Column, Conventions
from pipeline.errors import ConfigError
from pipeline.formats.parsing import strings
from pipeline.formats.readers.base import Reader
from pipeline.planning.inference import lists, numbers, times
from pipeline.planning.inference.guess import Guess, tolerable, typed
from transforms import arrays
from transforms.column_types import TYPES

_TIME_NAME = re.compile(r"(?i)time|date|_at$|(^|_)ts$")


def guess_all(
    sample: pa.Table,
    given: Mapping[str, Column],
    shared: Conventions,
    allowed: Mapping[str, Collection[str]],
    reader: Reader,
) -> dict[str, Guess]:
    """Returns a guess for each column of the sample.

    Args:
        allowed: For the columns that ops read, the types that those ops take.
    """
    columns = {name: given.get(name, Column()) for name in sample.column_names}
    items = {}
    for name, column in columns.items():
        if _is_open(column):
            items[name], shape = lists.items_and_shape(
                arrays.flat(sample[name]), column.under(shared)
            )
            columns[name] = column.model_copy(update={"shape": shape}) if shape else column
    texts = {name: _values(name, one, columns[name].under(shared)) for name, one in items.items()}
    marks = {numbers.certain_decimal(values) for values in texts.values()} - {None}
    decimal = marks.pop() if len(marks) == 1 else None
    guesses = {name: Guess(column) for name, column in columns.items()}
    for name, values in texts.items():
        column, takes = columns[name].under(shared).item, allowed.get(name)
        if column.type:
            guess = times.guess(values, column) or Guess(column)
            guess = guess if guess.ambiguity or guess.column.type == "timestamp" else Guess(column)
        else:
            stated = items[name].type if reader.typed else None
            guess = _allowed(_guess(name, values, column, decimal, stated), values, takes)
            if reader.is_exact and stated == pa.float64() and "float64" in (takes or ["float64"]):
                guess = Guess(typed(column, "float64"))
        guesses[name] = _without_shared(guess, columns[name], shared)
    return guesses


def markers_in(cells: pa.ChunkedArray) -> tuple[str, ...]:
    """Returns the usual spellings of a missing value that a string column holds."""
    distinct = strings.trimmed(cells.unique())
    usual = pc.is_in(pc.ascii_lower(distinct), pc.ascii_lower(pa.array(MISSING_MARKERS[1:])))
    return tuple(sorted(set(distinct.filter(usual).to_pylist())))


def _is_open(column: Column) -> bool:
    return column.type is None or (column.type == "timestamp" and not column.format)


def _values(name: str, cells: pa.Array, column: Column) -> pa.StringArray:
    try:
        return strings.present(cells, column).drop_null()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise ConfigError(f"Column {name!r} holds {cells.type}, which cannot be stored.") from None


def _guess(
    name: str, values: pa.StringArray, column: Column, decimal: str | None, stated: pa.DataType
) -> Guess:
    kind = None if stated is None else _stated_type(stated)
    if kind:
        guess = Guess(typed(column, kind))
    elif not len(values):
        guess = None
    elif stated is not None:
        guess = times.guess(values, column)
    elif _are_bools(values):
        guess = Guess(typed(column, "bool"))
    else:
        guess = times.guess(values, column) or numbers.guess(values, column, decimal)
    if guess and guess.column.type == "int" and _TIME_NAME.search(name) and len(values):
        for unit, zeros in ("epoch", 9), ("epoch_ms", 12):
            if pc.all(pc.match_substring_regex(values, rf"^[12]\d{{{zeros}}}$")).as_py():
                return Guess(typed(column, "timestamp", format=unit))
    return guess or Guess(typed(column, "string"))


def _stated_type(stated: pa.DataType) -> str | None:
    tests = {
        pa.types.is_boolean: "bool",
        pa.types.is_integer: "int",
        pa.types.is_floating: "float",
        pa.types.is_decimal: "float",
        pa.types.is_timestamp: "timestamp",
        pa.types.is_date: "timestamp",
    }
    return next((kind for test, kind in tests.items() if test(stated)), None)


def _are_bools(values: pa.StringArray) -> bool:
    others = ~arrays.mask(pc.is_in(pc.ascii_lower(values), pa.array(["true", "false"])))
    return tolerable(int(others.sum()), len(values))


def _allowed(guess: Guess, values: pa.StringArray, takes: Collection[str] | None) -> Guess:
    """Lets the ops decide where the cells allow it. Otherwise the plan reports the mismatch."""
    if not takes or guess.column.type in takes:
        return (
            Guess(guess.column) if takes and "float" not in takes and "string" in takes else guess
        )
    files = [name for name, kind in TYPES.items() if kind.is_file and name in takes]
    if files and "string" not in takes:
        return Guess(Column(type=files[0]))
    if "string" in takes:
        return Guess(typed(guess.column, "string", format=None, decimal=None, thousands=None))
    if not len(values) or (guess.column.type == "int" and "timestamp" in takes):
        return Guess(typed(guess.column, "float" if "float" in takes else "timestamp"))
    if guess.column.type == "string" and "float" in takes and not guess.ambiguity:
        if pc.any(pc.match_substring_regex(values, r"^[-+]?[\d.]+$")).as_py():
            return Guess(typed(guess.column, "float"))
    return guess


def _without_shared(guess: Guess, given: Column, shared: Conventions) -> Guess:
    inherited = {
        key: getattr(given, key)
        for key in Conventions.model_fields
        if getattr(guess.column, key) == getattr(shared, key)
    }
    inherited |= {"separator": given.separator, "shape": given.shape}
    return Guess(guess.column.model_copy(update=inherited), guess.warning, guess.ambiguity)
