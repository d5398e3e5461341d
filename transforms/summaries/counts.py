"""How often each token occurs."""

import itertools
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from transforms import arrays
from transforms.summaries.base import Summary, TrainValues

COUNTS = pa.schema({"token": pa.string(), "count": pa.int64()})


@dataclass(frozen=True)
class TokenCounts(Summary[pa.Table]):
    """A table in the schema `COUNTS`, in no order.

    Attributes:
        count: Gives the tokens of some values, and their counts.
        select: Keeps the tokens that may enter a vocabulary. It is applied to each part, so only
            those reach the worker that writes it.
    """

    count: Callable[[TrainValues], tuple[pa.Array, arrays.Ints]]
    select: Callable[[pa.Table], pa.Table]
    rows: int | None = None

    @property
    def sample_rows(self) -> int | None:
        return self.rows

    def start(self) -> pa.Table:
        return COUNTS.empty_table()

    def add(self, state: pa.Table, train: TrainValues) -> pa.Table:
        if not len(train.encoded):
            return state
        return pa.concat_tables([state, pa.table(list(self.count(train)), COUNTS)])

    def merge(self, states: Sequence[pa.Table]) -> pa.Table:
        table = pa.concat_tables(states)
        tokens = arrays.flat(table["token"]).dictionary_encode()
        sums = np.bincount(tokens.indices.to_numpy(), table["count"].to_numpy())
        return pa.table([tokens.dictionary, sums.astype(np.int64)], COUNTS)

    def partition(self, state: pa.Table, parts: int) -> dict[int, pa.Table]:
        if parts == 1:
            return {0: state}
        hashes = map(zlib.crc32, arrays.each_value(arrays.flat(state["token"]).view(pa.binary())))
        chosen = np.fromiter(hashes, np.int64, len(state)) % parts
        order = arrays.order_of(chosen)
        bounds = itertools.pairwise(arrays.bounds_of(np.bincount(chosen, minlength=parts)))
        return {part: state.take(order[start:stop]) for part, (start, stop) in enumerate(bounds)}

    def prune(self, state: pa.Table) -> pa.Table:
        return self.select(state)
