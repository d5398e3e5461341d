"""Makes columns of nested values. The field `b` of the column `a` becomes the column `a.b`."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

FieldPath = tuple[str, ...]
"""The keys that lead to a nested value, from the outermost."""


def flattened(table: pa.Table) -> pa.Table:
    """Makes a column of each field of a struct, at any depth."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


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
    return path[0] if len(path) == 1 else ".".join(map(str, path))
