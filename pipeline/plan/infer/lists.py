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
_NUMBER = r"(-?\d+\.?\d*(e[-+]\d+)?|nan|-?inf)"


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
    is_matrix = len(column.row_shape) > 1
    while lists.is_nested(items) if is_matrix else _are_lists(items):
        items, bounds, _ = lists.cut(items, column.item)
        inner_shape.append(max(int(np.median(np.diff(bounds))), 1) if len(bounds) > 1 else 1)
    items = items[:_MAX_ITEMS]
    if column.row_shape:
        return items, None
    sizes = np.unique(lengths[lengths > 0])
    is_even = len(sizes) == 1 and len(lengths) > 1 and _are_fractions(items)
    is_fixed = is_even or (pa.types.is_fixed_size_list(cells.type) and len(sizes))
    return items, (int(sizes[0]) if is_fixed else None, *inner_shape)


def printed_shape(cells: pa.Array) -> Shape | None:
    """Returns the shape of vectors that NumPy has printed, as in `[0.1 0.2]`, or else None."""
    if not pa.types.is_string(cells.type) or not pc.any(pc.starts_with(cells, "[")).as_py():
        return None
    text = strings.present(cells, Column()).drop_null()
    if strings.share(text, rf"^\[\s*({_NUMBER}(\s+{_NUMBER})*)?\s*\]$") < 1:
        return None
    sizes = pc.count_substring_regex(text, _NUMBER).unique().to_pylist()
    if max(sizes, default=0) < 2:
        return None
    is_even = len(sizes) == 1 and len(text) > 1 and strings.share(text, r"\.") > 0
    return (sizes[0] if is_even else None,)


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
