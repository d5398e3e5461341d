"""The count, mean and spread of numbers, for each key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.columns import arrays
from transforms.columns.arrays import Ints
from transforms.summaries.base import Summary, TrainValues, partitioned

MOMENTS = pa.schema(
    {
        "key": pa.string(),
        "part": pa.int64(),  # A subset of a key's numbers, such as one fold.
        "count": pa.float64(),
        "mean": pa.float64(),
        "squares": pa.float64(),  # The sum of squared distances from the mean.
    }
)

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class MomentArrays:
    """The moments of several sets of numbers."""

    count: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, table: pa.Table) -> "MomentArrays":
        """Returns the moments in a table with the schema `MOMENTS`."""
        return cls(*(table[name].to_numpy() for name in ("count", "mean", "squares")))

    def __getitem__(self, chosen: arrays.Mask) -> "MomentArrays":
        return MomentArrays(self.count[chosen], self.mean[chosen], self.squares[chosen])

    @property
    def variance(self) -> Floats:
        """The population variance of each set, or 0 for an empty set."""
        return self.squares / np.maximum(self.count, 1)

    def pooled(self, into: Ints, size: int) -> "MomentArrays":
        """Merges the sets into `size` larger sets. Set `i` goes into set `into[i]`."""

        def total(values: Floats) -> Floats:
            return np.asarray(np.bincount(into, values, size), np.float64)

        count = total(self.count)
        # Distances from one of a set's own means keep the spread of equal numbers at exactly 0.
        origin = np.zeros(size)
        origin[into] = self.mean
        distances = self.mean - origin[into]
        shift = total(self.count * distances) / np.maximum(count, 1)
        between = self.count * np.square(distances - shift[into])
        return MomentArrays(count, origin + shift, total(self.squares + between))

    def overall(self) -> "MomentArrays":
        """Merges all sets into one."""
        return self.pooled(np.zeros(len(self.count), np.int64), 1)


@dataclass(frozen=True)
class MomentsByKey(Summary[pa.Table]):
    """A table in the schema `MOMENTS`, in no order.

    Attributes:
        numbers: A function that returns the key, the part and the number of each train value.
    """

    numbers: Callable[[TrainValues], tuple[pa.Array, Ints, Floats]]

    def start(self) -> pa.Table:
        return MOMENTS.empty_table()

    def add(self, state: pa.Table, train: TrainValues) -> pa.Table:
        keys, parts, numbers = self.numbers(train)
        each_alone = MomentArrays(np.ones(len(numbers)), numbers, np.zeros(len(numbers)))
        return pa.concat_tables([state, _table(keys, parts, each_alone)])

    def merge(self, states: Sequence[pa.Table]) -> pa.Table:
        table = pa.concat_tables(states)
        return _table(arrays.flat(table["key"]), table["part"].to_numpy(), MomentArrays.of(table))

    def partition(self, state: pa.Table, parts: int) -> dict[int, pa.Table]:
        return partitioned(state, "key", parts)


def _table(keys: pa.Array, parts: Ints, moments: MomentArrays) -> pa.Table:
    """Pools the moments that have the same key and part."""
    encoded, width = keys.dictionary_encode(), int(parts.max(initial=0)) + 1
    pairs = pa.array(encoded.indices.to_numpy().astype(np.int64) * width + parts)
    pairs = pairs.dictionary_encode()
    pooled = moments.pooled(pairs.indices.to_numpy(), len(pairs.dictionary))
    key_indices, pooled_parts = np.divmod(pairs.dictionary.to_numpy(), width)
    pooled_keys = encoded.dictionary.take(key_indices)
    return pa.table([pooled_keys, pooled_parts, pooled.count, pooled.mean, pooled.squares], MOMENTS)
