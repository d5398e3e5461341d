"""A table of fitted numbers with a row for each category of train, and its lookup in the graph.

Its rows are numbered as a vocabulary's ids are: missing, unknown, and then train's categories.
"""

import io
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import arrays
from transforms.fitting import FitError, FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.categories import lookup
from transforms.ops.categories.vocabulary import FIRST_ID, MISSING_ID, ids_of

MAX_NUMBERS = 2**26
"""The table is a constant of the graph, whose file cannot be larger than 2 GiB."""


def numbered(keys: pa.ChunkedArray) -> tuple[pa.Array, arrays.Ints]:
    """Returns the sorted distinct keys without the missing key, and the table row of each key."""
    distinct = pc.unique(keys).sort()
    distinct = distinct.filter(pc.not_equal(distinct, ""))
    rows = pc.add(pc.index_in(keys, distinct), FIRST_ID).fill_null(MISSING_ID)
    return distinct, rows.to_numpy().astype(np.int64)


def check_size(fitting: Fitting, keys: int, numbers_each: int) -> None:
    """Refuses a table that would be too large."""
    if keys * numbers_each > MAX_NUMBERS:
        raise FitError(
            f"Feature {fitting.name!r} would keep {numbers_each:,} numbers for each of {keys:,}"
            f" categories, and the limit is {MAX_NUMBERS:,} in all. Make fewer categories first,"
            " such as with `hash`."
        )


def store(fitting: Fitting, keys: pa.Array, table: np.ndarray) -> dict[str, Any]:
    """Adds the keys and the table to the assets. Returns the fitted values that refer to them."""
    file, name = io.BytesIO(), fitting.asset_name
    np.save(file, table)
    fitting.assets[f"{name}.npy"] = file.getvalue()
    fitting.assets[name], escaped = lookup.file_of(keys) if len(keys) else (b"", False)
    return {"tokens": len(keys), "asset": name, "escaped": escaped}


def table_of(fitted: FittedValues) -> np.ndarray:
    """Reads the table back."""
    return np.asarray(np.load(f"{fitted.asset_path}.npy", mmap_mode="r"))


def look_up(table: np.ndarray, keys: Tensor, fitted: FittedValues) -> Tensor:
    """Returns each key's row of `table`, which may be only some columns of the fitted table."""
    return tf.gather(tf.constant(table), ids_of(keys, fitted))
