"""Lays raw values out row by row, for the way through the shuffle.

All columns of one type become one column of fixed-size lists, and all strings share a dictionary.
A row then moves in a few copies, and a small piece of a table has few buffers, however wide it is.
Such a column's name is JSON: the names of those in it, and their places in the table.
"""

import collections
import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from transforms import arrays


def interleaved(values: pa.Table) -> pa.Table:
    """Takes a table whose strings are dictionary-encoded. Lists and files stay as they are."""
    groups: dict[object, dict[str, int]] = collections.defaultdict(dict)
    for place, field in enumerate(values.schema):
        is_scalar = pa.types.is_primitive(field.type) or pa.types.is_dictionary(field.type)
        groups[field.type if is_scalar else place][field.name] = place
    return pa.table(
        {
            json.dumps(places): _joined([arrays.flat(values[name]) for name in places])
            for places in groups.values()
        }
    )


def deinterleaved(table: pa.Table) -> pa.Table:
    """Undoes `interleaved`."""
    columns = {}
    for places, rows in zip(map(json.loads, table.column_names), table.columns, strict=True):
        for name, column in zip(places, _separated(arrays.flat(rows), len(places)), strict=True):
            columns[places[name]] = name, column
    return pa.table(dict(columns[place] for place in sorted(columns)))


def _joined(columns: Sequence[pa.Array]) -> pa.Array:
    if len(columns) == 1:
        return columns[0]
    if arrays.is_numeric(columns[0]):
        items = pa.array(_transposed(np.stack([one.to_numpy() for one in columns])).reshape(-1))
    else:
        dictionaries = [column.dictionary for column in columns]
        indices = np.stack([column.indices.to_numpy() for column in columns])
        indices += arrays.bounds_of(np.array(list(map(len, dictionaries))))[:-1, None].astype("i4")
        items = pa.DictionaryArray.from_arrays(
            _transposed(indices).reshape(-1), pa.concat_arrays(dictionaries), safe=False
        )
    return pa.FixedSizeListArray.from_arrays(items, len(columns))


def _separated(rows: pa.Array, count: int) -> list[pa.Array]:
    if count == 1:
        return [rows]
    items, shape = rows.flatten(), (len(rows), count)
    if arrays.is_numeric(items):
        return list(map(pa.array, _transposed(items.to_numpy().reshape(shape))))
    return [
        pa.DictionaryArray.from_arrays(indices, items.dictionary, safe=False)
        for indices in _transposed(items.indices.to_numpy().reshape(shape))
    ]


def _transposed(matrix: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(matrix.T)
