"""Turns a file's spelling of a column into the raw values that the graph takes."""

from collections.abc import Callable

import pyarrow as pa

from pipeline import arrays
from pipeline.config.input import Column
from pipeline.parsing import lists, numbers, strings, times
from pipeline.parsing.parsed import Parsed

_PARSERS: dict[str | None, Callable[[pa.Array, Column], Parsed]] = {
    "float": numbers.floats,
    "float64": numbers.wide_floats,
    "int": numbers.ints,
    "bool": numbers.bools,
    "timestamp": times.timestamps,
    "string": strings.strings,
    "image": lambda cells, _: Parsed(cells.cast(pa.binary()).fill_null(b"")),
}


def parse(cells: pa.Array | pa.ChunkedArray, column: Column) -> Parsed:
    """Parses text, or converts the typed values of a format such as Parquet."""
    cells = arrays.flat(cells)
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if column.row_shape:
        return lists.lists(cells, column, parse)
    if pa.types.is_boolean(cells.type) and column.type in ("int", "float", "float64"):
        cells = cells.cast(pa.int8())
    return _PARSERS[column.type](cells, column)
