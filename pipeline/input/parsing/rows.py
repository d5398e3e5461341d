"""Rows that come as Python objects and not from a file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.input.structs import column_name, item_leaves, leaves, with_chats_as_json


def table_of(rows: Sequence[Any], names: Sequence[str]) -> pa.Table:
    """Returns a table of dicts, Beam rows or named tuples. A field that a row lacks is null."""
    dicts = [as_dict(row) for row in rows]
    return pa.table({name: _cells([_cell(row, name) for row in dicts]) for name in names})


def as_dict(row: Any) -> dict[str, Any]:
    """Returns a row's values by column name. The fields of a nested dict get dotted names."""
    fields = dict(row if isinstance(row, Mapping) else row._asdict())
    values = dict(leaves(fields))
    of_items = (pair for path, items in values.items() for pair in item_leaves(items, path))
    return {column_name(path): value for path, value in [*of_items, *values.items()]}


def _cell(row: Mapping[str, Any], name: str) -> Any:
    """Returns a row's value. A field that no item of a list has is missing in each item."""
    parent = name
    while name not in row and (parent := parent.rpartition(".")[0]):
        if isinstance(row.get(parent), list):
            return [None] * len(row[parent])
    return row.get(name)


def _cells(values: list[Any]) -> pa.Array:
    values = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
    values = with_chats_as_json(values)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        # Mixed types, as in [1.5, "?"], are read as a file's text would be.
        return pa.array([None if value is None else str(value) for value in values], pa.string())
