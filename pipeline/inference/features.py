"""Chooses an op for a column, or leaves the column out."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import parsing
from pipeline.config.input import Column
from pipeline.parsing import raw

BY_TYPE: dict[str, dict[str, Any]] = {
    "float": {"op": "z_score"},
    "int": {"op": "z_score"},
    "bool": {"op": "keep", "fill": 0},
    "timestamp": {"op": "calendar", "cyclic": True},
    "string": {"op": "vocabulary", "top_k": 10_000},
}

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|instant|unnamed: 0)$)|[a-z]I[dD]$")
_CODE_NAME = re.compile(r"(?i)(^|[\W_])(zip|zipcode|postcode|code|tract|type|category|class)$")
_ENOUGH_ROWS = 20

Choice = tuple[dict[str, Any] | None, str]
"""An op's settings, or None to leave the column out, and the reason."""


def choose(name: str, cells: pa.ChunkedArray, column: Column) -> Choice:
    values = raw.cleaned(parsing.parse(cells, column).values, raw.raw_column(name, column))
    values = values.filter(~raw.missing(values))
    if not len(values):
        return None, "it is empty in the sample"
    distinct = len(values.unique())
    unique = len(values) >= _ENOUGH_ROWS and distinct > 0.9 * len(values)
    if column.type == "timestamp":
        has_time = bool((values.to_numpy() % 86_400).any())
        parts = ["month", "weekday", "hour"] if has_time else ["month", "weekday"]
        return BY_TYPE["timestamp"] | {"parts": parts}, "a time"
    if column.type == "bool":
        return BY_TYPE["bool"] | {"flag_missing": len(values) < len(cells)}, "0 or 1"
    if column.type == "string":
        return _for_text(values, distinct, unique)
    if column.type == "int":
        counts_rows = unique and bool((np.diff(values.to_numpy()) == 1).all())
        if counts_rows or (unique and _ID_NAME.search(name)):
            return None, "it looks like an id"
        if _ID_NAME.search(name) or _CODE_NAME.search(name):
            return BY_TYPE["string"], f"a code, {distinct:,} in the sample"
    return BY_TYPE["float"], "a number"


def _for_text(values: pa.StringArray, distinct: int, unique: bool) -> Choice:
    varied = len(values) >= _ENOUGH_ROWS and distinct > len(values) / 2
    if varied and pc.mean(pc.count_substring(values, " ")).as_py() >= 3:
        return None, "it looks like free text"
    if unique:
        return None, "it looks like an id"
    return BY_TYPE["string"], f"{distinct:,} values in the sample"
