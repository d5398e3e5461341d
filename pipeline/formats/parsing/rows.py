"""Rows that come as Python objects and not from a file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa


def table_of(rows: Sequence[Any], names: Sequence[str]) -> pa.Table:
    """Returns cells of dicts, Beam rows or named tuples. What a row leaves out is missing."""
    dicts = [as_dict(row) for row in rows]
    return pa.table({name: _cells([row.get(name) for row in dicts]) for name in names})


def as_dict(row: Any) -> dict[str, Any]:
    """Returns a row's values, with those of a nested dict under dotted names."""
    values: dict[str, Any] = {}
    for name, value in (row if isinstance(row, Mapping) else row._asdict()).items():
        if isinstance(value, dict):
            values |= {f"{name}.{key}": inner for key, inner in as_dict(value).items()}
        else:
            values[name] = value
    return values


def _cells(values: list[Any]) -> pa.Array:
    values = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        # Mixed types, as in [1.5, "?"], are read as a file's text would be.
        return pa.array([None if value is None else str(value) for value in values], pa.string())
