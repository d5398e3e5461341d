"""Parses a column's cells into exact values. Fractional numbers become float64."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from pipeline.input.parsing import lists, numbers, strings, times
from pipeline.input.parsing.parsed import Parsed
from transforms.columns import arrays
from transforms.columns.base import Parser
from transforms.columns.raw_column import RawColumn
from transforms.columns.spelling import Column
from transforms.columns.zones import SEVERAL, UTC

_PARSERS: dict[Parser, Callable[[pa.Array, Column], Parsed]] = {
    "float": numbers.floats,
    "float64": numbers.float64s,
    "int": numbers.ints,
    "bool": numbers.bools,
    "time": times.timestamps,
    "text": strings.strings,
    "bytes": lambda cells, _: Parsed(cells.cast(pa.binary()).fill_null(b"")),
}


def parse(cells: pa.Array | pa.ChunkedArray, column: Column) -> Parsed:
    """Parses text, or converts the typed values of a format such as Parquet."""
    cells, parser = arrays.plain(cells), column.column_type.parser
    if column.row_shape:
        return lists.lists(cells, column, parse)
    if column.verbatim and (
        not arrays.is_list(cells.type) or pa.types.is_nested(cells.type.value_type)
    ):
        return strings.verbatim(cells)
    if arrays.is_list(cells.type):
        return lists.single_items(cells, column, parse)
    if pa.types.is_boolean(cells.type) and parser in ("int", "float", "float64"):
        cells = cells.cast(pa.int8())
    return _PARSERS[parser](cells, column)


def raw_column(name: str, column: Column) -> RawColumn:
    """Returns the graph's input for a column.

    For a text column, the values of `missing` and `replace` are trimmed and normalised as the cells
    are, so that they match.
    """
    if not column.column_type.is_text:
        return RawColumn(name, column.column_type, shape=column.row_shape, zone=column.zone or UTC)

    def tidied(spellings: Iterable[str]) -> list[str]:
        return strings.strings(pa.array(spellings, pa.string()), column).values.to_pylist()

    replace = dict(
        zip(tidied(list(column.replace)), tidied(list(column.replace.values())), strict=True)
    )
    missing = tuple(tidied(column.missing or ()))
    kind, shape, verbatim = column.column_type, column.row_shape, bool(column.verbatim)
    return RawColumn(name, kind, missing, replace, shape, column.separator, verbatim)


def plain_spelling(column: RawColumn) -> Column:
    """Returns the spelling of a column's values outside any file, as in a serving request."""
    has_own_zone = column.type.is_time and column.zone not in (UTC, SEVERAL)
    return Column(type=column.type.name, zone=column.zone if has_own_zone else None)
