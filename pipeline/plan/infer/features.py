"""Chooses an op for a column, or leaves the column out."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input import parsing
from pipeline.plan.infer.ids import ENOUGH_ROWS, ID_NAME, MOSTLY_UNIQUE, UNSPACED
from transforms.columns import TYPES
from transforms.columns.arrays import Mask
from transforms.columns.dates import DAY, MICROSECONDS
from transforms.columns.raw_column import RawColumn
from transforms.columns.spelling import Column

_CODE_NAME = re.compile(
    r"(?i)(^|[\W_])(zip|zipcode|postcode|code|tract|type|category|class|nbr|sku)$|^id[\W_]"
    r"|(user|customer|item|product|movie|store|shop|account|session|order)id$"
)

Choice = tuple[dict[str, Any] | None, str]
"""An op's settings, or None to leave the column out, and the reason."""


def by_type(column: Column) -> dict[str, Any]:
    """Returns the op for a column whose values are not known."""
    is_kept = column.row_shape and column.type in ("float", "int")
    return {"op": "keep"} if is_kept else column.column_type.default_op


def for_derived(column: RawColumn, *, is_sql: bool) -> dict[str, Any]:
    """Returns the op for a history or a derived column, chosen by its type and its name."""
    if is_sql and column.type.name == "int" and is_code(column.name):
        return TYPES["string"].default_op
    spelling = Column(type=column.type.name, shape=column.shape or None)
    return with_fill(by_type(spelling), spelling)


def with_fill(settings: dict[str, Any], column: Column) -> dict[str, Any]:
    """Adds a `fill` to an op that could not otherwise store a missing value.

    This is for columns in which any value may be missing, whatever a sample shows.
    """
    is_kept_whole = settings["op"] == "keep" and not column.column_type.has_storable_gaps
    return settings | {"fill": 0, "flag_missing": True} if is_kept_whole else settings


def is_code(name: str) -> bool:
    """Whether a column's name says that its numbers identify things, and measure nothing."""
    return bool(ID_NAME.search(name) or _CODE_NAME.search(name))


def choose(
    name: str, cells: pa.Array, column: Column, *, is_id: bool, is_prose: bool, is_key: bool = False
) -> Choice:
    """Chooses an op by the column's type, its name, and its cells in the sample."""
    if column.row_shape and column.type == "int" and _has_gaps(cells, column).any():
        return by_type(column) | {"fill": 0, "flag_missing": True}, "a list with gaps"
    if column.row_shape or column.column_type.is_encoded:
        return by_type(column), "a list" if column.row_shape else f"of the type {column.type}"
    raw = parsing.raw_column(name, column)
    values = raw.cleaned(parsing.parse(cells, column).values)
    values = values.filter(~raw.is_missing(values))
    if not len(values):
        return None, "it is empty"
    distinct_count = len(values.unique())
    is_mostly_unique = len(values) >= ENOUGH_ROWS and distinct_count > MOSTLY_UNIQUE * len(values)
    if column.type == "timestamp":
        has_time = bool((values.to_numpy() % (DAY * MICROSECONDS)).any())
        parts = ["month", "weekday", "hour"] if has_time else ["month", "weekday"]
        return by_type(column) | {"parts": parts}, "a time"
    if column.type == "bool":
        return by_type(column) | {"flag_missing": len(values) < len(cells)}, "0 or 1"
    if column.type == "string":
        return _for_text(values, distinct_count, is_mostly_unique, is_prose)
    if column.type == "int":
        is_too_fine = len(np.unique(values.to_numpy().astype(np.float64))) < distinct_count
        if is_id and len(values) >= ENOUGH_ROWS:
            return None, "it looks like an id"
        if is_key or is_code(name) or (is_too_fine and not is_mostly_unique):
            return TYPES["string"].default_op, f"a code, {distinct_count:,} in the sample"
    return by_type(column), "a number"


def _has_gaps(cells: pa.Array, column: Column) -> Mask:
    """Tells which rows are missing, or are lists with a missing item."""
    parsed = parsing.parse(cells, column)
    return parsing.raw_column("", column).has_gaps(parsed.values) & ~parsed.faulty


def _for_text(
    values: pa.StringArray, distinct_count: int, is_mostly_unique: bool, is_prose: bool
) -> Choice:
    if pc.all(pc.match_substring_regex(values, r"(?i)\.(jpe?g|png)$")).as_py():
        return None, "it names image files. `type: image` stores them"
    is_varied = len(values) >= ENOUGH_ROWS and distinct_count > len(values) / 2
    mean_unspaced = pc.mean(pc.count_substring_regex(values[:1000], UNSPACED)).as_py()
    if (is_prose or is_varied) and mean_unspaced >= (1 if is_prose else 5):
        return {"op": "tokens", "tokenizer": "chars", "top_k": 20_000}, "text without spaces"
    mean_spaces = pc.mean(pc.count_substring(values, " ")).as_py()
    if (is_varied and mean_spaces >= 3) or (is_prose and (mean_spaces >= 0.25 or is_varied)):
        words = {"op": "tokens", "lowercase": True, "split_punctuation": True, "top_k": 20_000}
        return words, "free text"
    if is_mostly_unique:
        return None, "it looks like an id"
    return TYPES["string"].default_op, f"{distinct_count:,} values in the sample"
