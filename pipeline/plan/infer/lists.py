"""Recognises lists, and their shape."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input.parsing import lists, strings
from pipeline.plan.infer.guess import tolerable
from transforms.columns import arrays
from transforms.columns.spelling import Column

Shape = tuple[int | None, ...]
_MAX_ITEMS = 50_000
_RARE = 0.001


def items_and_shape(
    cells: pa.Array, column: Column, *, wraps_scalars: bool
) -> tuple[pa.Array, Shape | None]:
    """Returns a column's items, and its shape if the config leaves the shape to be inferred.

    Lists have a fixed length if their type says so, or if they are all equally long and hold
    fractions, as embeddings do.
    """
    if wraps_scalars and not column.row_shape and _are_single(cells):
        return arrays.first_items(cells), None
    if not (column.row_shape or (column.type is None and _are_lists(cells))):
        return cells, None
    items, bounds, _ = lists.cut(cells, column)
    lengths, inner_shape = np.diff(bounds), []
    while lists.is_nested(items):
        items, bounds, _ = lists.cut(items, column.item)
        inner_shape.append(max(int(np.median(np.diff(bounds))), 1) if len(bounds) > 1 else 1)
    items = items[:_MAX_ITEMS]
    if column.row_shape:
        return items, None
    sizes = np.unique(lengths[lengths > 0])
    is_even = len(sizes) == 1 and len(lengths) > 1 and _are_fractions(items)
    is_fixed = is_even or (pa.types.is_fixed_size_list(cells.type) and len(sizes))
    return items, (int(sizes[0]) if is_fixed else None, *inner_shape)


def _are_single(cells: pa.Array) -> bool:
    """Whether the cells are typed lists that hold single values.

    A few lists may have several items, since those lists are likelier to be mistakes.
    """
    if not arrays.is_list(cells.type):
        return False
    lengths = np.diff(arrays.unlisted(cells)[1])
    return bool((lengths > 1).sum() <= _RARE * (lengths > 0).sum())


def _are_lists(cells: pa.Array) -> bool:
    if not pa.types.is_string(cells.type):
        return arrays.is_list(cells.type)
    text = strings.trimmed(cells)
    if not pc.any(pc.starts_with(text, "[")).as_py():
        return False
    text = strings.present(text, Column()).drop_null()
    starts_as_list = pc.match_substring_regex(
        text, r"""(?s)^\[\s*([-+\d."'\[]|true|false|null|\]$).*"""
    )
    non_lists = ~arrays.mask(pc.and_(starts_as_list, pc.ends_with(text, "]")))
    return tolerable(int(non_lists.sum()), len(text))


def _are_fractions(items: pa.Array) -> bool:
    if pa.types.is_string(items.type):
        return bool(pc.any(pc.match_substring_regex(items, r"^[-+]?\d*\.\d")).as_py())
    return bool(pa.types.is_floating(items.type))
