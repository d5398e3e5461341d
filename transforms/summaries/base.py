"""What every summary of train does: start, add and merge, as a Beam `CombineFn` does."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from transforms.columns import arrays, distinct

State = TypeVar("State")


@dataclass(frozen=True)
class TrainValues:
    """The values that reach an op from one bucket of train, without the missing values.

    Attributes:
        encoded: The values, which may be dictionary-encoded.
        rows: How many rows the bucket has, with or without a value.
        unusable: How many values are left out for being infinite, or outside an op's domain.
        bucket: The bucket's index. Each bucket is a uniform sample of train.
        keys: For an op with `key_columns`, each value's category.
        labels: For a supervised op, the label in each value's row: an id as int64, or a number as
            float64. Such an op sees missing categories too, as "".
        fold_draws: For a supervised op, the random number that decides each row's fold.
    """

    encoded: pa.Array
    rows: int
    unusable: int = 0
    bucket: int = 0
    keys: pa.Array | None = None
    labels: np.ndarray | None = None
    fold_draws: arrays.Ints | None = None

    @functools.cached_property
    def values(self) -> pa.Array:
        """The values: numbers or strings, as the op `reads` them."""
        return arrays.plain(self.encoded)

    def value_counts(self) -> tuple[pa.Array, arrays.Ints]:
        """Returns values and how often each occurs. A value may be listed more than once."""
        encoded = self.encoded.dictionary_encode()
        counts = distinct.counts(encoded)
        return encoded.dictionary.filter(counts > 0), counts[counts > 0]


@dataclass(frozen=True)
class Summary(Generic[State]):
    """Reduces train to a state that an op is fitted on. The state must be picklable.

    Each bucket is added to a new state, and the states are merged in the order of the buckets, so
    even a sum of floats is the same on every runner. Equal summaries of the same values are
    computed once.
    """

    def start(self) -> State:
        """Returns the empty state."""
        raise NotImplementedError

    def add(self, state: State, train: TrainValues) -> State:
        """Returns the state with the values of `train` added."""
        raise NotImplementedError

    def merge(self, states: Sequence[State]) -> State:
        """Merges several states into one."""
        raise NotImplementedError

    @property
    def sample_rows(self) -> int | None:
        """How many rows of train the summary needs. None means all."""
        return None

    def partition(self, state: State, parts: int) -> dict[int, State]:
        """Splits a state by key, if it grows with the data, so that several workers merge it."""
        return {0: state}

    def prune(self, state: State) -> State:
        """Drops what `fit` cannot need from one partition, after its merge over all of train."""
        return state


def partitioned(table: pa.Table, key: str, parts: int) -> dict[int, pa.Table]:
    """Divides a table by a column of strings, in the same way on every worker."""
    if parts == 1:
        return {0: table}
    row_parts = (distinct.digests(arrays.flat(table[key]))[0] % parts).astype(np.int64)
    order = arrays.order_of(row_parts)
    bounds = itertools.pairwise(arrays.bounds_of(np.bincount(row_parts, minlength=parts)))
    return {part: table.take(order[start:stop]) for part, (start, stop) in enumerate(bounds)}
