"""Makes columns of nested values. The field `b` of the column `a` becomes the column `a.b`.

If `a` holds lists of objects, `a.b` holds the lists of their `b`, and `a` stays a column too.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from transforms.columns import arrays

FieldPath = tuple[str, ...]
"""The keys that lead to a nested value, from the outermost."""

EACH_ITEM = "\0"
"""Stands in a path for all items of a list."""

_KEYS_IN_CHATS = {"role"}, {"from", "value"}, {"type", "function"}, {"name", "parameters"}


def flattened(table: pa.Table) -> pa.Table:
    """Makes a column of each field of a struct, at any depth."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if arrays.is_list(column.type) and pa.types.is_struct(column.type.value_type):
            for field_name, lists in _lists_by_field(name, column):
                is_new = field_name not in table.column_names
                table = table.append_column(field_name, lists) if is_new else table
    return table


def is_of_chat(keys: Collection[str]) -> bool:
    """Whether an object is a message or a tool of a chat, whose list only makes sense whole."""
    return any(usual <= set(keys) for usual in _KEYS_IN_CHATS)


def with_chats_as_json(values: list[Any]) -> list[Any]:
    """Returns Python's lists of messages or tools as JSON, and other values as they are.

    Arrow would give all calls the same arguments, with one order and one type for each.
    """
    lists = (
        value for value in values if isinstance(value, list | tuple | np.ndarray) and len(value)
    )
    first_item = next(lists, [None])[0]
    if not (isinstance(first_item, dict) and is_of_chat(first_item)):
        return values
    encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_builtin)
    is_kept = str | float | None
    return [value if isinstance(value, is_kept) else encoder.encode(value) for value in values]


def _as_builtin(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Yields the values in nested dicts, each after its path.

    `{"a": {"b": 1}, "c": 2}` gives `(("a", "b"), 1)` and `(("c",), 2)`.
    """
    if not isinstance(value, dict):
        yield path, value
        return
    for key, inner in value.items():
        yield from leaves(inner, (*path, key))


def column_name(path: FieldPath) -> str:
    """Returns the name that `flattened` gives a field. A key that is not nested stays as it is."""
    return path[0] if len(path) == 1 else ".".join(str(key) for key in path if key != EACH_ITEM)


def item_leaves(items: Any, path: FieldPath) -> Iterator[tuple[FieldPath, list[Any]]]:
    """Yields each field of a list of dicts, with its value in each item. Other values yield none.

    `[{"b": 1}, {}]` at the path `("a",)` gives `(("a", EACH_ITEM, "b"), [1, None])`.
    """
    is_list = isinstance(items, list | tuple) and all(isinstance(item, dict) for item in items)
    if not is_list or any(map(is_of_chat, items)):
        return
    fields = [dict(leaves(item, (*path, EACH_ITEM))) for item in items]
    for field_path in dict.fromkeys(field_path for item in fields for field_path in item):
        values = [item.get(field_path) for item in fields]
        if not any(isinstance(value, list) for value in values):
            yield field_path, values


def _lists_by_field(name: str, lists: pa.ChunkedArray) -> Iterator[tuple[str, pa.Array]]:
    items, bounds = arrays.unlisted(lists)
    if is_of_chat([field.name for field in items.type]):
        return
    fields = flattened(pa.table({name: items}))
    for field_name, values in zip(fields.column_names, fields.columns, strict=True):
        if not pa.types.is_nested(values.type):
            yield field_name, arrays.listed(values, bounds)
