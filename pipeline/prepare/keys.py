"""The keys and times by which rows are matched with other rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.rows.hashing import Hashes
from transforms.columns import arrays, distinct
from transforms.columns.arrays import Ints
from transforms.columns.raw_column import RawColumn
from transforms.ops.base import KEY_SEPARATOR


def key_texts(key: Sequence[RawColumn], raw: Mapping[str, pa.Array] | pa.Table) -> pa.StringArray:
    """Returns each row's key as a served model spells it, or "" if a part of it is missing."""
    parts = [column.categories(column.cleaned(raw[column.name])) for column in key]
    is_complete = np.logical_and.reduce([arrays.lengths_of(part) > 0 for part in parts])
    return pc.if_else(is_complete, pc.binary_join_element_wise(*parts, KEY_SEPARATOR), "")


def hashes_of(keys: pa.Array | pa.ChunkedArray) -> Hashes:
    """Returns a hash of each row's key."""
    return distinct.digests(arrays.flat(keys))[0]


class TimeIndex:
    """Searches rows that are sorted by the number of their key, and then by time."""

    def __init__(self, key_numbers: np.ndarray, times: np.ndarray) -> None:
        self._times = np.unique(times)
        self._sorted = self._combined(key_numbers, np.searchsorted(self._times, times))

    def first_at(self, key_numbers: Ints, times: np.ndarray) -> Ints:
        """For each key and time, returns the position of the first row at or after them."""
        return self._place(key_numbers, np.searchsorted(self._times, times, side="left"))

    def first_after(self, key_numbers: Ints, times: np.ndarray) -> Ints:
        """For each key and time, returns the position of the first row after them."""
        return self._place(key_numbers, np.searchsorted(self._times, times, side="right"))

    def _place(self, key_numbers: Ints, time_ranks: Ints) -> Ints:
        return np.searchsorted(self._sorted, self._combined(key_numbers, time_ranks))

    def _combined(self, key_numbers: Ints, time_ranks: Ints) -> Ints:
        return key_numbers.astype(np.int64) * (len(self._times) + 1) + time_ranks
