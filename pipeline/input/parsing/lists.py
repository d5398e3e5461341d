"""Parses lists and matrices in a cell: separated text, bracketed text, or typed lists."""

import ast
import dataclasses
import json
import math
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input import sql
from pipeline.input.parsing import strings
from pipeline.input.parsing.parsed import Parsed
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask
from transforms.columns.spelling import Column

_NO_LIST = "is not a list. See the column's `separator`"
_SINGLE = r"'(?:[^'\\]|\\.)*'"
_QUOTED = rf'(?:{_SINGLE}|"(?:[^"\\]|\\.)*")'


def lists(cells: pa.Array, column: Column, parse: Callable[[pa.Array, Column], Parsed]) -> Parsed:
    """Returns one flat list for each row.

    In a column of a fixed shape, a missing cell becomes a list of that many missing items.
    """
    shape = column.row_shape
    items, bounds, broken = cut(cells, column)
    misshapen = np.zeros(len(cells), bool)
    for size in shape[1:]:
        if not is_nested(items):
            break
        # A cell may be flat, but if one of its items is a list, all must be lists of this size.
        is_list = _are_lists(items)
        items, inner_bounds, inner_broken = _cut_again(items, is_list, column.item)
        is_wrong = ~is_list | inner_broken | (np.diff(inner_bounds) != size)
        has_lists = arrays.sums_in_runs(is_list, bounds) > 0
        has_wrong = arrays.sums_in_runs(is_wrong, bounds) > 0
        misshapen |= has_lists & has_wrong
        bounds = inner_bounds[bounds]
    lengths, size = np.diff(bounds), math.prod(filter(None, shape))
    misshapen |= lengths % size != 0 if None in shape else (lengths != size) & (lengths != 0)
    if arrays.is_list(items.type):
        items, misshapen = pa.nulls(len(items)), lengths > 0
    parsed = parse(items, column.item)
    faults = {
        _NO_LIST: broken,
        f"does not have the shape {list(shape)}".replace("None", "null"): misshapen,
        **{
            f"has an item that {reason}": arrays.sums_in_runs(rows, bounds) > 0
            for reason, rows in parsed.faults.items()
        },
    }
    if None in shape or (lengths == size).all():
        return Parsed(arrays.listed(parsed.values, bounds), faults, zones=parsed.zones)
    padded = pa.concat_arrays([parsed.values, parse(pa.nulls(1), column.item).values])
    positions = np.where(
        (lengths == size)[:, None], bounds[:-1, None] + np.arange(size), len(items)
    )
    values = arrays.listed(padded.take(positions.reshape(-1)), np.arange(len(cells) + 1) * size)
    return Parsed(values, faults, zones=parsed.zones)


def single_items(
    cells: pa.Array, column: Column, parse: Callable[[pa.Array, Column], Parsed]
) -> Parsed:
    """Parses typed lists for a column that has one value in each row."""
    parsed = parse(arrays.first_items(cells), column)
    has_several = np.diff(arrays.unlisted(cells)[1]) > 1
    fault = "has several values. If it is a list, give the column `shape: [null]`"
    return dataclasses.replace(parsed, faults={fault: has_several, **parsed.faults})


def cut(cells: pa.Array, column: Column) -> tuple[pa.Array, Ints, Mask]:
    """Removes one level of nesting.

    Returns the items of all cells, the bounds between the cells, and a mask of the cells that are
    no lists. `["1,2", "3"]` gives the items `["1", "2", "3"]` and the bounds `[0, 2, 3]`.
    """
    broken = np.zeros(len(cells), bool)
    if arrays.is_list(cells.type):
        return *arrays.unlisted(cells), broken
    if arrays.is_numeric(cells):
        return cells.drop_null(), arrays.bounds_of(arrays.mask(cells.is_valid())), broken
    markers = column.missing or (() if column.type == "string" else None)
    text = strings.present(cells, Column(missing=markers))
    if column.separator:
        return *_separated(text, column), broken
    item_lists = _bracketed(text)
    if column.verbatim:  # A tokenizer reads it as words, so a bare text is a sentence.
        item_lists = pc.if_else(
            _are_lists(text), item_lists, pc.ascii_split_whitespace(text).cast(item_lists.type)
        )
    return *arrays.unlisted(item_lists), arrays.mask(text.is_valid()) & arrays.mask(
        item_lists.is_null()
    )


def is_nested(items: pa.Array) -> bool:
    """Whether any items are lists themselves, typed or in brackets."""
    return arrays.is_list(items.type) or bool(_are_lists(items).any())


def _are_lists(items: pa.Array) -> Mask:
    if pa.types.is_string(items.type):
        return arrays.mask(pc.starts_with(items, "["))
    return np.full(len(items), arrays.is_list(items.type))


def _cut_again(items: pa.Array, is_list: Mask, column: Column) -> tuple[pa.Array, Ints, Mask]:
    """Applies `cut` to the items that are lists. Any other item is kept, even a missing one."""
    if is_list.all():
        return cut(items, column)
    inner_items, inner_bounds, broken = cut(arrays.nullified(items, ~is_list), column)
    lengths = np.where(is_list, np.diff(inner_bounds), 1)
    starts = np.where(is_list, len(items) + inner_bounds[:-1], np.arange(len(items)))
    pooled = pa.concat_arrays([items, inner_items.cast(items.type)])
    return pooled.take(arrays.spans(starts, lengths)), arrays.bounds_of(lengths), broken


def _separated(text: pa.StringArray, column: Column) -> tuple[pa.Array, Ints]:
    """Splits each cell at the column's separator, and returns the items and the cells' bounds.

    In a list of strings, empty items are dropped. In any other list an empty item is a missing
    value, unless it follows the last separator.
    """
    if column.type != "string" and is_nested(text):
        unbracketed = pc.ascii_trim_whitespace(pc.replace_substring_regex(text, r"[\[\]]", " "))
        text = pc.if_else(_are_lists(text), unbracketed, text)
    if column.separator == " ":
        items, bounds = arrays.unlisted(pc.ascii_split_whitespace(text))
    else:
        items, bounds = arrays.unlisted(pc.split_pattern(text, column.separator))
    items = strings.trimmed(items)
    is_dropped = arrays.lengths_of(items) == 0
    if column.type != "string":
        is_dropped &= np.isin(np.arange(len(items)) + 1, bounds)
    return items.filter(~is_dropped), arrays.bounds_of(arrays.sums_in_runs(~is_dropped, bounds))


def _bracketed(text: pa.StringArray) -> pa.Array:
    """Reads JSON arrays, and the lists that Python and NumPy print. A bare value is one item."""
    text = _as_json(text)
    query = """SELECT CASE
        WHEN cell IS NULL THEN NULL
        WHEN NOT starts_with(cell, '[') THEN [cell]
        WHEN json_valid(cell) THEN from_json(cell, '["VARCHAR"]')
        ELSE TRY_CAST(cell AS VARCHAR[]) END FROM cells"""
    with sql.connection() as database:
        database.register("cells", pa.table({"cell": text}))
        return arrays.flat(database.sql(query).to_arrow_table()[0])


def _as_json(text: pa.StringArray) -> pa.StringArray:
    """Respells the lists of strings that DuckDB would misread: NumPy's, and those with escapes."""
    has_escapes = arrays.mask(pc.match_substring_regex(text, r"(?s)^\[.*\\"))
    lacks_commas = arrays.mask(pc.match_substring_regex(text, rf"^\[{_QUOTED}\s+['\"]"))
    if lacks_commas.any():
        text = pc.if_else(
            lacks_commas, pc.replace_substring_regex(text, rf"({_QUOTED})\s*", r"\1,"), text
        )
        text = pc.if_else(lacks_commas, pc.replace_substring_regex(text, r",\]$", "]"), text)
    has_escapes &= arrays.mask(pc.match_substring_regex(text, rf"^\[({_QUOTED},\s*)*{_SINGLE}"))
    if not has_escapes.any():
        return text
    respelt = list(map(_printed_as_json, text.filter(has_escapes).to_pylist()))
    return pc.replace_with_mask(text, has_escapes, pa.array(respelt, pa.string()))


def _printed_as_json(cell: str) -> str:
    try:
        return json.dumps(ast.literal_eval(cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell
