"""Joins the cells of one column from files or records that give it different types."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from transforms.columns import arrays


def combined(parts: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Array:
    """Concatenates the cells in a type that holds them all, which is text if no other type does.

    If some parts hold lists, each single value becomes a list of one item.
    """
    flat = [arrays.plain(part) for part in parts]
    try:
        tables = [pa.table({"cells": part}) for part in flat]
        return arrays.flat(pa.concat_tables(tables, promote_options="permissive")["cells"])
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        if not any(arrays.is_list(part.type) for part in flat):
            return pa.concat_arrays([part.cast(pa.string()) for part in flat])
    items, lengths = zip(*map(_items_and_lengths, flat), strict=True)
    return arrays.listed(combined(items), arrays.bounds_of(np.concatenate(lengths)))


def _items_and_lengths(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    if not arrays.is_list(cells.type):
        return cells.drop_null(), arrays.mask(cells.is_valid())
    items, bounds = arrays.unlisted(cells)
    return items, np.diff(bounds)
