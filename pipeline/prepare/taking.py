"""Arrow's `take`, made fast for lists of numbers such as histories and tokens."""

import numpy as np
import pyarrow as pa

from transforms import kernels
from transforms.columns import arrays
from transforms.columns.arrays import Ints


def taken(column: pa.Array | pa.ChunkedArray, rows: Ints) -> pa.Array:
    """Returns some rows of a column."""
    column = arrays.flat(column)
    if not pa.types.is_list(column.type) or column.null_count or not len(rows):
        return column.take(rows)
    offsets = column.offsets.to_numpy().astype(np.int64)
    return ranges_of(column.values, offsets[rows], offsets[1:][rows])


def ranges_of(items: pa.Array, starts: Ints, stops: Ints) -> pa.ListArray:
    """Returns a list for each range of some items."""
    bounds = arrays.bounds_of(stops - starts)
    if items.type not in (pa.int64(), pa.float64()) or items.null_count:
        return arrays.listed(items.take(arrays.spans(starts, stops - starts)), bounds)
    out = arrays.new_bytes(8 * bounds[-1]).view(np.int64)
    kernels.moves.take_ranges(items.view(pa.int64()).to_numpy(), starts, bounds, out)
    return arrays.listed(pa.array(out).view(items.type), bounds)
