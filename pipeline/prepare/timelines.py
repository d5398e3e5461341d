"""Brings together the rows of each key, in the order of time."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input import parsing
from pipeline.plan.context import PrepareContext
from pipeline.plan.timelines import Timeline
from pipeline.prepare import keys
from pipeline.prepare.by_key import KeyedRows
from pipeline.prepare.chunk import Chunk, packed
from pipeline.runtime.exchange import with_parts
from transforms.columns import arrays, distinct
from transforms.columns.arrays import Ints

NO_CHUNK = -1
"""The `chunk` of the rows of a side table, which get no reply."""

_TIES = ("unit", "id0", "id1")
"""The tie-breakers. Rows that agree in these columns are equal, so their order has no effect."""


@dataclass(frozen=True)
class Events:
    """The rows of some keys, sorted by key and time. A row without a key is a run of its own.

    Attributes:
        table: The columns of `events_of`, each row's `unit` and `split`, its `chunk`, and its
            `position` in that chunk.
        bounds: Where the rows of each key start.
    """

    table: pa.Table
    bounds: Ints

    @classmethod
    def of(cls, table: pa.Table) -> "Events":
        """Sorts rows by key and time. Ties go by the row hashes, which no feature changes."""
        key_numbers = distinct.Index.of(arrays.flat(table["key"])).numbers
        times = table["time"].to_numpy()
        ordered = np.argsort(times)
        ordered = ordered[arrays.order_of(key_numbers[ordered])]
        instants = arrays.runs(key_numbers[ordered], times[ordered])
        ordered = arrays.ties_broken(ordered, instants, table.select(_TIES))
        table = table.drop_columns(["id0", "id1"]).take(ordered)
        keyless_so_far = np.cumsum(arrays.mask(pc.equal(table["key"], "")))
        return cls(table.drop_columns("key"), arrays.runs(key_numbers[ordered], keyless_so_far))

    def replies(self, columns: dict[str, pa.Array], rows: Ints) -> pa.Table:
        """Returns new column values for some rows, addressed to those rows' chunks."""
        table = {"position": self.table["position"].take(rows), "values": packed(pa.table(columns))}
        return with_parts(pa.table(table), self.table["chunk"].to_numpy()[rows])


def events_of(timeline: Timeline, values: pa.Table) -> pa.Table:
    """Returns the `key`, the `time` and any `values` of freshly parsed rows."""
    columns = {"key": keys.key_texts(timeline.key, values), "time": values[timeline.time.name]}
    if timeline.table and timeline.values:  # An exchange takes one schema, so these are missing.
        spellings, nulls = timeline.table.options.spellings, pa.nulls(len(values))
        values = pa.table(
            {name: parsing.parse(nulls, spellings[name]).values for name in timeline.values}
        )
    if timeline.values:
        columns["values"] = packed(values.select(list(timeline.values)))
    return pa.table(columns)


def scatter(chunk: Chunk, context: PrepareContext, number: int) -> KeyedRows:
    """Returns a chunk's events with the hashes of their keys.

    Dropped rows are left out. Rows without a key are spread evenly.
    """
    index = chunk.read_index()
    table = chunk.events[number].table().take(index["position"])
    for name in "position", "split", *_TIES:
        table = table.append_column(name, index[name])
    table = table.append_column("chunk", pa.repeat(chunk.number, len(table)))
    lacks_key = arrays.mask(pc.equal(table["key"], ""))
    return table, np.where(lacks_key, index["id0"].to_numpy(), keys.hashes_of(table["key"]))


def in_slices(events: Events, rows: Ints, reply_bytes: Ints, size: int) -> Iterator[Ints]:
    """Yields positions in `rows`, in slices whose replies take about `size` bytes.

    The rows are ordered by chunk, which keeps the replies few, and spares the exchange a sort.
    """
    encoded = arrays.flat(events.table["chunk"]).dictionary_encode()
    chunks = np.argsort(np.argsort(encoded.dictionary))[encoded.indices.to_numpy()]
    by_chunk = arrays.order_of(chunks[rows])
    bounds = arrays.runs(np.cumsum(reply_bytes[by_chunk]) // size) if len(rows) else ()
    return (by_chunk[start:stop] for start, stop in itertools.pairwise(bounds))
