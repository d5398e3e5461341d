"""Gives all rows of a unit the same rank and stratum, where the rows could differ in these.

A unit is a set of rows that must share a split. A group takes the time of its latest row, and
counts once. Copies with different classes all count for the class of one copy.
"""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.plan.context import PrepareContext
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare.by_key import KeyedRows
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.splitting.boundaries import RANKS
from pipeline.prepare.splitting.ranks import is_undivided, ranks_of
from pipeline.runtime.exchange import gathered, with_parts
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays


def need_one_rank(plan: PreparePlan) -> bool:
    """Whether the rows of each unit must be given a common rank.

    Without it, a unit's rows could go to different splits, or a group would count once for each of
    its rows.
    """
    split = plan.split
    if plan.shape.is_split_whole:
        return not split.is_stable
    return split.has_strata and not plan.places_copies_apart


def scatter(chunk: Chunk, context: PrepareContext) -> KeyedRows:
    """Returns the rows that are to be divided, keyed by their units."""
    index, plan = chunk.read_index(), context.plan
    table = ranks_of(index, plan.split).append_column("row", pa.array(np.arange(len(index))))
    table = table.append_column("chunk", pa.repeat(chunk.number, len(table)))
    table = table.append_column("unit", index["unit"])
    ties = index["id0"]
    if plan.shape.is_split_whole and chunk.sort_keys:
        ties = chunk.sort_keys.table()["group1"].take(index["position"])
    table = table.append_column("tie", ties).filter(is_undivided(index, plan.split))
    return table, table["unit"].to_numpy()


def compute_by_key(blobs: Iterable[Blob], context: PrepareContext) -> Iterator[pa.Table]:
    """Replies to each row whose unit gives it a different rank, stratum or count."""
    table = gathered(blobs).combine_chunks()
    table = table.sort_by([(name, "ascending") for name in ("unit", "tie", "stratum")])
    units, row_ranks = table["unit"].to_numpy(), table["rank"].to_numpy()
    bounds = arrays.runs(units)
    ranks = np.repeat(np.maximum.reduceat(row_ranks, bounds[:-1]), np.diff(bounds))
    strata = table["stratum"].take(np.repeat(bounds[:-1], np.diff(bounds)))
    counts = np.ones(len(table), np.int64)
    if context.plan.shape.is_split_whole:
        counts[arrays.positions_in_runs(arrays.runs(units, table["tie"].to_numpy())) > 0] = 0
    differs = (ranks != row_ranks) | (counts == 0)
    differs |= arrays.mask(pc.not_equal(strata, table["stratum"]))
    replies = pa.table([strata, ranks, counts], RANKS).append_column("row", table["row"])
    yield with_parts(replies, table["chunk"].to_numpy()).filter(differs)


def apply_replies(
    chunk: Chunk, replies: pa.Table | None, context: PrepareContext
) -> Iterator[Chunk]:
    """Stores the ranks of a chunk's rows, if the replies change any rank."""
    if replies is None:
        yield chunk
        return
    row_ranks = ranks_of(chunk.read_index(), context.plan.split)
    positions = np.arange(len(row_ranks))
    positions[replies["row"].to_numpy()] = len(row_ranks) + np.arange(len(replies))
    ranks = pa.concat_tables([row_ranks, replies.select(RANKS.names)]).take(positions)
    yield dataclasses.replace(chunk, ranks=context.scratch.put(ranks))
