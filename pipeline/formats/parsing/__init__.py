"""Turns a file's spelling of a column into the raw values that the graph takes."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from pipeline.config.input import Column
from pipeline.formats.parsing import lists, numbers, strings, times
from pipeline.formats.parsing.parsed import Parsed
from transforms import arrays
from transforms.column_types.base import ColumnType, Parser
from transforms.column_types.raw_column import RawColumn

_PARSERS: dict[Parser, Callable[[pa.Array, Column], Parsed]] = {
    "float": numbers.floats,
    "float64": numbers.wide_floats,
    "int": numbers.ints,
    "bool": numbers.bools,
    "time": times.timestamps,
    "text": strings.strings,
    "bytes": lambda cells, _: Parsed(cells.cast(pa.binary()).fill_null(b"")),
}
_REMAINDERS: dict[Parser, Callable[[pa.Array, Column], pa.Array]] = {
    "float": numbers.unrounded,
    "time": times.nanoseconds,
}

MICROSECONDS = 10**6


def parse(cells: pa.Array | pa.ChunkedArray, column: Column) -> Parsed:
    """Parses text, or converts the typed values of a format such as Parquet."""
    cells, parser = arrays.plain(cells), column.column_type.parser
    if column.verbatim:
        return strings.verbatim(cells)
    if column.row_shape:
        return lists.lists(cells, column, parse)
    if arrays.is_list(cells.type):
        return lists.single_items(cells, column, parse)
    if pa.types.is_boolean(cells.type) and parser in ("int", "float", "float64"):
        cells = cells.cast(pa.int8())
    return _PARSERS[parser](cells, column)


def remainder(cells: pa.Array | pa.ChunkedArray, column: Column) -> pa.Array | None:
    """Returns what tells apart cells with equal raw values, or None if the type rounds nothing.

    Of a time that is its nanoseconds, and of a float32 the float64 that the file spells.
    """
    function = _REMAINDERS.get(column.column_type.parser)
    if not function:
        return None

    def of_items(items: pa.Array, item: Column) -> Parsed:
        return Parsed(function(items, item))

    cells = arrays.plain(cells)
    if column.row_shape:
        return lists.lists(cells, column, of_items).values
    return function(arrays.first_items(cells) if arrays.is_list(cells.type) else cells, column)


def exact_numbers(raw: pa.Array, remainders: pa.Array | None, kind: ColumnType) -> pa.Array:
    """Puts raw numbers and their `remainder` together again, as nearly as float64 can."""
    if remainders is None:
        return raw
    return pa.array(raw.to_numpy() + remainders.to_numpy() / 1e9) if kind.is_time else remainders


def raw_column(name: str, column: Column) -> RawColumn:
    """Returns the graph's input for a column. A string's spellings are tidied as its cells are."""
    if not column.column_type.is_text:
        return RawColumn(name, column.column_type, shape=column.row_shape)

    def tidied(spellings: Iterable[str]) -> list[str]:
        return strings.strings(pa.array(spellings, pa.string()), column).values.to_pylist()

    replace = dict(
        zip(tidied(list(column.replace)), tidied(list(column.replace.values())), strict=True)
    )
    missing = tuple(tidied(column.missing or ()))
    kind, shape, verbatim = column.column_type, column.row_shape, bool(column.verbatim)
    return RawColumn(name, kind, missing, replace, shape, column.separator, verbatim)


def instants(raw: pa.Array, remainders: pa.Array | None, kind: ColumnType) -> np.ndarray:
    """Returns numbers that order rows exactly: of times, the microseconds since 1970."""
    if not kind.is_time:
        exact = exact_numbers(raw, remainders, kind).to_numpy()
        return exact.astype(np.float64 if kind.is_fractional else np.int64)
    fractions = 0 if remainders is None else remainders.to_numpy().astype(np.int64) // 1000
    return raw.to_numpy() * MICROSECONDS + fractions
