"""Strings, and the text from which every other type is parsed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input import sql
from pipeline.input.parsing.parsed import Parsed
from transforms.columns import arrays
from transforms.columns.spelling import MISSING_MARKERS, Column

_JSON_STRING = r'"(?:[^"\\]|\\.)*"'


def strings(cells: pa.Array, column: Column) -> Parsed:
    """Trims and normalises. `missing` and `replace` are left to the graph."""
    return Parsed(arrays.composed(trimmed(cells).fill_null("")))


def verbatim(cells: pa.Array) -> Parsed:
    """Keeps text as it is. Nested values, such as Parquet's lists of messages, become JSON.

    All structs of a column have the same fields, so a field that is null is left out.
    """
    if pa.types.is_nested(cells.type):
        cells = sql.as_json(cells)
        cells = pc.replace_substring_regex(cells, rf"{_JSON_STRING}:null,?|({_JSON_STRING})", r"\1")
        cells = pc.replace_substring_regex(cells, rf",(\}})|({_JSON_STRING})", r"\1\2")
    return Parsed(cells.cast(pa.string()).fill_null(""))


def trimmed(cells: pa.Array) -> pa.StringArray:
    """Trims ASCII white space, as `tf.strings.strip` does."""
    text = cells.cast(pa.string())
    if np.frombuffer(arrays.joined(text), np.uint8).min(initial=0xFF) > ord(" "):
        return text
    return pc.ascii_trim_whitespace(text)


def without_empty(cells: pa.Array) -> pa.StringArray:
    """Returns trimmed text, with null for the empty string."""
    text = trimmed(cells)
    return arrays.nullified(text, arrays.lengths_of(text) == 0)


def present(cells: pa.Array, column: Column) -> pa.StringArray:
    """Returns the text of a number or time column, with null for each missing value.

    The markers of missing values match in any letter case.
    """
    text = arrays.rewritten(trimmed(cells), column.replace)
    markers = MISSING_MARKERS if column.missing is None else ("", *column.missing)
    absent = pc.is_in(pc.ascii_lower(text), pc.ascii_lower(pa.array(markers)))
    return arrays.nullified(text, arrays.mask(absent))


def share(text: pa.StringArray, pattern: str) -> float:
    """Returns the fraction of the strings that contain a match of a regular expression."""
    return float(pc.mean(pc.match_substring_regex(text, pattern)).as_py() or 0)
