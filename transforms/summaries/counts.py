"""How often each token occurs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from transforms.columns import arrays, distinct
from transforms.summaries.base import Summary, TrainValues, partitioned

COUNTS = pa.schema({"token": pa.string(), "count": pa.int64()})


@dataclass(frozen=True)
class TokenCounts(Summary[pa.Table]):
    """A table in the schema `COUNTS`, in no order.

    Attributes:
        count: A function that returns the tokens of train values, and their counts.
        select: A function that keeps the tokens that may enter a vocabulary. It is applied to each
            partition, so only those tokens reach the worker that writes the vocabulary.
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
        tokens = distinct.encoded(table["token"])
        sums = distinct.counts(tokens, table["count"].to_numpy().copy())
        return pa.table([tokens.dictionary, sums], COUNTS)

    def partition(self, state: pa.Table, parts: int) -> dict[int, pa.Table]:
        return partitioned(state, "token", parts)

    def prune(self, state: pa.Table) -> pa.Table:
        return self.select(state)
