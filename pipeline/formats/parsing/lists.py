"""Lists and matrices in a cell: between separators, in brackets, or as a typed format has them."""

import math
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import Column
from pipeline.formats import sql
from pipeline.formats.parsing import strings
from pipeline.formats.parsing.parsed import Parsed
from transforms import arrays
from transforms.arrays import Ints, Mask

_NO_LIST = "is not a list. See the column's `separator`"


def lists(cells: pa.Array, column: Column, parse: Callable[[pa.Array, Column], Parsed]) -> Parsed:
    """Returns one flat list for each row. A missing one of a fixed shape has only missing items."""
    shape = column.row_shape
    items, bounds, broken = cut(cells, column)
    misshapen = np.zeros(len(cells), bool)
    for size in shape[1:]:
        if not is_nested(items):
            break
        items, inner, odd = cut(items, column.item)
        misshapen |= arrays.sums_in_runs(odd | (np.diff(inner) != size), bounds) > 0
        bounds = inner[bounds]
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
        return Parsed(arrays.listed(parsed.values, bounds), faults, parsed.warnings)
    padded = pa.concat_arrays([parsed.values, parse(pa.nulls(1), column.item).values])
    positions = np.where(
        (lengths == size)[:, None], bounds[:-1, None] + np.arange(size), len(items)
    )
    values = arrays.listed(padded.take(positions.reshape(-1)), np.arange(len(cells) + 1) * size)
    return Parsed(values, faults, parsed.warnings)


def single_items(
    cells: pa.Array, column: Column, parse: Callable[[pa.Array, Column], Parsed]
) -> Parsed:
    """Parses typed lists for a column that has one value in each row."""
    parsed, several = (
        parse(arrays.first_items(cells), column),
        np.diff(arrays.unlisted(cells)[1]) > 1,
    )
    fault = "has several values. If it is a list, give the column `shape: [null]`"
    return Parsed(parsed.values, {fault: several, **parsed.faults}, parsed.warnings)


def cut(cells: pa.Array, column: Column) -> tuple[pa.Array, Ints, Mask]:
    """Takes off one level: returns the items, the bounds of the cells, and which are unreadable."""
    broken = np.zeros(len(cells), bool)
    if arrays.is_list(cells.type):
        return *arrays.unlisted(cells), broken
    if arrays.is_numeric(cells):
        return cells.drop_null(), arrays.bounds_of(arrays.mask(cells.is_valid())), broken
    markers = column.missing or (() if column.type == "string" else None)
    text = strings.present(cells, Column(missing=markers))
    if column.separator:
        return *_separated(text, column), broken
    found = _bracketed(text)
    return *arrays.unlisted(found), arrays.mask(text.is_valid()) & arrays.mask(found.is_null())


def is_nested(items: pa.Array) -> bool:
    """Whether items are lists themselves, typed or in brackets."""
    if pa.types.is_string(items.type):
        return bool(pc.any(pc.starts_with(items, "[")).as_py())
    return arrays.is_list(items.type)


def _separated(text: pa.StringArray, column: Column) -> tuple[pa.Array, Ints]:
    """An empty item is a missing number, except after the last separator. Of strings it is none."""
    if column.type != "string" and pc.any(pc.starts_with(text, "[")).as_py():
        text = pc.ascii_trim_whitespace(pc.replace_substring_regex(text, r"[\[\]]", " "))
    if column.separator == " ":
        items, bounds = arrays.unlisted(pc.ascii_split_whitespace(text))
    else:
        items, bounds = arrays.unlisted(pc.split_pattern(text, column.separator))
    items = strings.trimmed(items)
    spare = arrays.lengths_of(items) == 0
    if column.type != "string":
        spare &= np.isin(np.arange(len(items)) + 1, bounds)
    return items.filter(~spare), arrays.bounds_of(arrays.sums_in_runs(~spare, bounds))


def _bracketed(text: pa.StringArray) -> pa.Array:
    """Reads JSON arrays, and the lists that Python prints. A bare value is a list of one."""
    query = """SELECT CASE
        WHEN cell IS NULL THEN NULL
        WHEN NOT starts_with(cell, '[') THEN [cell]
        WHEN json_valid(cell) THEN from_json(cell, '["VARCHAR"]')
        ELSE TRY_CAST(cell AS VARCHAR[]) END FROM cells"""
    with sql.connection() as database:
        database.register("cells", pa.table({"cell": text}))
        return arrays.flat(database.sql(query).to_arrow_table()[0])
