"""Lays raw values out row by row while they pass through the shuffle.

All columns of one type become one column of fixed-size lists, and all strings share a dictionary.
A row then moves in a few copies, and a small slice of a table has few buffers, however wide it is.
Lists and files stay in columns of their own.

The name of a combined column is a JSON object. It maps the names of the original columns to their
positions in the table, such as `{"age": 0, "visits": 2}`.
"""

import collections
import itertools
import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pipeline.prepare.taking import taken
from transforms import kernels
from transforms.columns import arrays, distinct
from transforms.columns.arrays import Ints


def interleaved(values: pa.Table, rows: Ints) -> pa.Table:
    """Returns some rows of a table, row-major. The table's strings must be dictionary-encoded."""
    groups: dict[object, dict[str, int]] = collections.defaultdict(dict)
    for place, field in enumerate(values.schema):
        is_scalar = pa.types.is_primitive(field.type) or pa.types.is_dictionary(field.type)
        groups[field.type if is_scalar else place][field.name] = place
    return pa.table(
        {
            json.dumps(places): _joined([arrays.flat(values[name]) for name in places], rows)
            for places in groups.values()
        }
    )


def combined(table: pa.Table) -> pa.Table:
    """Joins the chunks of an interleaved table, each of which has dictionaries of its own."""

    def joined(column: pa.ChunkedArray) -> pa.Array:
        kind = column.type
        if pa.types.is_dictionary(kind):
            return distinct.concatenated(column.chunks)
        if pa.types.is_fixed_size_list(kind) and pa.types.is_dictionary(kind.value_type):
            items = distinct.concatenated(list(map(arrays.fixed_items, column.chunks)))
            return pa.FixedSizeListArray.from_arrays(items, kind.list_size)
        return arrays.flat(column)

    return pa.table(list(map(joined, table.columns)), table.column_names)


def deinterleaved(table: pa.Table, rows: Ints) -> pa.Table:
    """Returns some rows of a `combined` table, in their original columns."""
    columns = {}
    for places, joined in zip(map(json.loads, table.column_names), table.columns, strict=True):
        separated = _separated(arrays.flat(joined), len(places), rows)
        for name, column in zip(places, separated, strict=True):
            columns[places[name]] = name, column
    return pa.table(dict(columns[place] for place in sorted(columns)))


def _joined(columns: Sequence[pa.Array], rows: Ints) -> pa.Array:
    def row_by_row(vectors: Sequence[np.ndarray]) -> np.ndarray:
        return np.ascontiguousarray(np.stack(vectors).T).take(rows, axis=0).reshape(-1)

    if len(columns) == 1:
        return taken(columns[0], rows)
    if arrays.is_numeric(columns[0]):
        items = pa.array(row_by_row([column.to_numpy() for column in columns]))
    else:
        dictionaries = [column.dictionary for column in columns]
        offsets = itertools.accumulate(map(len, dictionaries), initial=0)
        indices = [
            column.indices.to_numpy() + offset
            for column, offset in zip(columns, offsets, strict=False)
        ]
        shared = pa.concat_arrays(dictionaries)
        items = pa.DictionaryArray.from_arrays(row_by_row(indices), shared, safe=False)
    return pa.FixedSizeListArray.from_arrays(items, len(columns))


def _separated(joined: pa.Array, count: int, rows: Ints) -> list[pa.Array]:
    def by_column(items: pa.Array) -> np.ndarray:
        by_row = items.to_numpy().reshape(-1, count)
        columns, bits = np.empty((count, len(rows)), by_row.dtype), f"u{by_row.itemsize}"
        kernels.moves.take_as_columns(by_row.view(bits), rows.astype(np.int64), columns.view(bits))
        return columns

    if count == 1:
        return [taken(joined, rows)]
    items = arrays.fixed_items(joined)
    if arrays.is_numeric(items):
        return list(map(pa.array, by_column(items)))
    return [
        pa.DictionaryArray.from_arrays(indices, items.dictionary, safe=False)
        for indices in by_column(items.indices)
    ]
