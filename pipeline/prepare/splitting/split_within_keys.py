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
    """Replies with the split of each row that is held out of train. Copies count as one row."""
    split, table = context.plan.split, gathered(blobs).drop_columns("part")
    undivided = table.filter(is_undivided(table, split)).drop_columns("split")
    if len(undivided):
        events = Events.of(undivided)
        rows_of_key = np.diff(events.bounds)
        key_numbers = np.repeat(np.arange(len(rows_of_key)), rows_of_key)
        unit_bounds = arrays.runs(
            key_numbers, *(events.table[name].to_numpy() for name in ("time", "unit"))
        )
        key_bounds = arrays.runs(key_numbers[unit_bounds[:-1]])
        units_of_key = np.repeat(np.diff(key_bounds), np.diff(key_bounds))
        unit_splits = split.splits_within_keys(arrays.positions_in_runs(key_bounds), units_of_key)
        row_splits = np.repeat(unit_splits, np.diff(unit_bounds))
        held_out = np.flatnonzero(row_splits)
        yield events.replies({"split": pa.array(split.names).take(row_splits[held_out])}, held_out)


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
