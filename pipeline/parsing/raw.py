"""Raw values as the graph sees them, for the steps that must agree with it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays
from pipeline.arrays import Mask
from pipeline.config.input import Column
from pipeline.parsing.strings import rewritten, strings
from transforms.columns import MISSING_INT, RawColumn


def raw_column(name: str, column: Column) -> RawColumn:
    if column.type != "string":
        return RawColumn(name, column.type or "string", shape=column.row_shape)
    spellings = [*column.replace, *column.replace.values(), *(column.missing or ())]
    tidy = strings(pa.array(spellings, pa.string()), column).values.to_pylist()
    count = len(column.replace)
    replace = dict(zip(tidy[:count], tidy[count : 2 * count], strict=True))
    return RawColumn(name, "string", tuple(tidy[2 * count :]), replace, column.row_shape)


def cleaned(values: pa.Array | pa.ChunkedArray, column: RawColumn) -> pa.Array:
    """Applies a string column's `missing` and `replace`."""
    if column.rewrites and arrays.is_list(values.type):
        items, bounds = arrays.unlisted(values)
        return arrays.listed(rewritten(items, column.rewrites), bounds)
    return rewritten(arrays.flat(values), column.rewrites)


def missing(values: pa.Array) -> Mask:
    """Tells which cleaned values are missing. A list is if it has no item that is not."""
    if arrays.is_list(values.type):
        return ~arrays.any_item(values, lambda items: ~missing(items))
    if values.type in (pa.string(), pa.binary()):
        return arrays.lengths_of(values) == 0
    numbers = values.to_numpy()
    return np.isnan(numbers) if numbers.dtype.kind == "f" else numbers == MISSING_INT


def categories(values: pa.Array) -> pa.Array:
    """Returns cleaned values as text, with "" where they are missing."""
    if arrays.is_list(values.type):
        items, bounds = arrays.unlisted(values)
        return arrays.listed(categories(items), bounds)
    if pa.types.is_string(values.type):
        return values
    return pc.if_else(missing(values), "", values.cast(pa.string()))
