"""Evaluates an expression on a table, in the graph and in DuckDB."""

import math
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import tensorflow as tf

from transforms.columns import TYPES
from transforms.columns.raw_column import RawColumn
from transforms.sql import checking
from transforms.sql.evaluating import with_derived

ARROW_TYPES = {
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "string": pa.string(),
    "timestamp": pa.timestamp("us"),
}


class Table:
    """Columns given as `name=(type, values)`, with None for missing and `int[]` for lists."""

    def __init__(self, **given):
        self.columns, self.raw, arrays = {}, {}, {}
        for name, (kind, values) in given.items():
            item = kind.removesuffix("[]")
            column = RawColumn(
                name,
                TYPES[item].wide if item == "timestamp" else TYPES[item],
                shape=() if item == kind else (None,),
            )
            self.columns[name] = column
            arrow_type = pa.list_(ARROW_TYPES[item]) if column.shape else ARROW_TYPES[item]
            arrays[name] = pa.array(values, arrow_type)
            items = [one for row in values for one in row] if column.shape else values
            filled = [column.type.missing_value if one is None else one for one in items]
            raw = tf.constant([int(x) if item == "bool" else x for x in filled], column.type.dtype)
            if column.shape:
                raw = tf.RaggedTensor.from_row_lengths(raw, [len(row) for row in values])
            self.raw[name] = raw
        self.duckdb = duckdb.connect()
        self.duckdb.execute("SET TimeZone = 'UTC'")
        self.duckdb.execute("SET error_on_division_by_zero = false")
        self.duckdb.execute("CREATE MACRO finite(x) AS CASE WHEN isfinite(x) THEN x END")
        self.duckdb.from_arrow(pa.table(arrays)).create("rows")

    def ours(self, sql, traced=True):
        column = checking.derive("result", sql, self.columns)

        def read(raw):
            return with_derived(raw, [column])["result"]

        if traced:
            specs = {name: one.spec for name, one in self.columns.items()}
            read = tf.function(read, input_signature=[specs], autograph=False)
        raw = read(self.raw)
        if column.shape:
            return [[_from_raw(one, column.type) for one in row] for row in raw.to_list()]
        return [_from_raw(one, column.type) for one in raw.numpy().tolist()]

    def theirs(self, sql):
        found = self.duckdb.sql(f"SELECT {sql} FROM rows").to_arrow_table().column(0)
        is_list = pa.types.is_list(found.type)
        values = found.to_pylist()
        return [[*map(_as_stored, one or [])] if is_list else _as_stored(one) for one in values]


def _from_raw(value, kind):
    if kind.is_text:
        return value.decode() or None
    if value == kind.missing_value:
        return None
    return np.int64(value).view(np.float64).item() if kind.is_fractional else value


def _as_stored(value):
    """Applies the rules of every column: trimmed, with "", NaN and infinity as missing."""
    if isinstance(value, str):
        return value.strip(" \t\n") or None
    if isinstance(value, datetime):
        return (value.replace(tzinfo=None) - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    if isinstance(value, date):
        return (value - date(1970, 1, 1)).days * 86_400 * 10**6
    if value is None or not math.isfinite(value):
        return None
    return int(value) if isinstance(value, bool) else value


def agree(ours, theirs):
    if isinstance(ours, float) and theirs is not None:
        return math.isclose(ours, theirs, rel_tol=1e-12, abs_tol=1e-12)
    return ours == theirs
