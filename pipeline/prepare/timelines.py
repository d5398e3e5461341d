"""Brings together the rows of each key, in the order of time."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.plan.context import PrepareContext
from pipeline.plan.timelines import Timeline
from pipeline.prepare import keys
from pipeline.prepare.by_key import KeyedRows
from pipeline.prepare.chunk import Chunk, packed
from pipeline.runtime.exchange import with_parts
from transforms.columns import arrays
from transforms.columns.arrays import Ints

_TIES = ("unit", "id0", "id1")
"""Rows that are equal in these are equal, so their order cannot show."""


@dataclass(frozen=True)
class Events:
    """The rows of some keys, sorted by key and time. A row that lacks its key is alone.

    Attributes:
        table: The columns of `events_of`, each row's `unit` and `split`, and its `chunk` and
            `position` there.
        bounds: Where the rows of each key start.
    """

    table: pa.Table
    bounds: Ints

    @classmethod
    def of(cls, table: pa.Table) -> "Events":
        """Sorts rows. Those of one instant go by their hashes, which no feature changes."""
        key_numbers = arrays.codes(table["key"])
        order = [key_numbers, *(table[name] for name in ("time", *_TIES))]
        by = pa.table(order, list(map(str, range(len(order))))).combine_chunks()
        ordered = pc.sort_indices(by, [(name, "ascending") for name in by.column_names])
        table = table.drop_columns(["id0", "id1"]).take(ordered)
        alone = np.cumsum(arrays.mask(pc.equal(table["key"], "")))
        return cls(table.drop_columns("key"), arrays.runs(key_numbers[ordered], alone))

    def filtered(self, kept: arrays.Mask) -> "Events":
        """Returns some of the rows."""
        return Events(self.table.filter(kept), np.unique(arrays.bounds_of(kept)[self.bounds]))

    def replies(self, columns: dict[str, pa.Array], rows: Ints) -> pa.Table:
        """Addresses the values that some rows get to those rows' chunks."""
        table = {"position": self.table["position"].take(rows), "values": packed(pa.table(columns))}
        return with_parts(pa.table(table), self.table["chunk"].to_numpy()[rows])


def events_of(timeline: Timeline, values: pa.Table) -> pa.Table:
    """Returns the `key`, the `time` and any `values` of freshly parsed rows."""
    columns = {"key": keys.key_texts(timeline.key, values), "time": values[timeline.time.name]}
    if timeline.values:
        columns["values"] = packed(values.select(list(timeline.values)))
    return pa.table(columns)


def scatter(chunk: Chunk, context: PrepareContext, number: int) -> KeyedRows:
    """Returns the rows that are kept, by their keys. Rows without a key are spread evenly."""
    index = chunk.read_index()
    table = chunk.events[number].table().take(index["position"])
    for name in "position", "split", *_TIES:
        table = table.append_column(name, index[name])
    table = table.append_column("chunk", pa.repeat(chunk.number, len(table)))
    lacks_key = arrays.mask(pc.equal(table["key"], ""))
    return table, np.where(lacks_key, index["id0"].to_numpy(), keys.hashes_of(table["key"]))


def in_slices(events: Events, rows: Ints, reply_bytes: Ints, size: int) -> Iterator[Ints]:
    """Yields rows chunk by chunk, which keeps replies few, and about `size` bytes at a time."""
    chunks = arrays.codes(events.table["chunk"]).astype(np.int64)
    by_chunk = rows[arrays.order_of(chunks[rows])]
    bounds = arrays.runs(np.cumsum(reply_bytes[by_chunk]) // size) if len(rows) else ()
    return (by_chunk[start:stop] for start, stop in itertools.pairwise(bounds))
