"""Gives each row its split by its place among the rows of its key."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.plan.context import PrepareContext
from pipeline.prepare.chunk import Chunk, unpacked
from pipeline.prepare.splitting.ranks import is_undivided
from pipeline.prepare.timelines import Events
from pipeline.runtime.exchange import gathered
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays


def compute_by_key(
    blobs: Iterable[Blob], context: PrepareContext, number: int
) -> Iterator[pa.Table]:
    """Tells the rows of one part that leave train where they go. Copies count as one row."""
    split, table = context.plan.split, gathered(blobs).drop_columns("part")
    undivided = table.filter(is_undivided(table, split)).drop_columns("split")
    if len(undivided):
        events = Events.of(undivided)
        sizes = np.diff(events.bounds)
        key_numbers = np.repeat(np.arange(len(sizes)), sizes)
        units = arrays.runs(
            key_numbers, *(events.table[one].to_numpy() for one in ("time", "unit"))
        )
        bounds = arrays.runs(key_numbers[units[:-1]])
        units_of_key = np.repeat(np.diff(bounds), np.diff(bounds))
        of_units = split.splits_within_keys(arrays.positions_in_runs(bounds), units_of_key)
        chosen = np.repeat(of_units, np.diff(units))
        held_out = np.flatnonzero(chosen)
        yield events.replies({"split": pa.array(split.names).take(chosen[held_out])}, held_out)


def apply_replies(
    chunk: Chunk, replies: pa.Table | None, context: PrepareContext, number: int
) -> Iterator[Chunk]:
    """Fills in the `split` of a chunk's rows."""
    index, split = chunk.read_index(), context.plan.split
    splits = pc.if_else(is_undivided(index, split), split.train, index["split"])
    if replies is not None:
        reply_of = pc.index_in(index["position"], arrays.flat(replies["position"]))
        splits = pc.coalesce(unpacked(replies["values"])["split"].take(reply_of), splits)
    yield chunk.with_column("split", arrays.flat(splits), context.scratch)
