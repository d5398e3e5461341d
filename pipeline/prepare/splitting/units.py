"""Gives the rows of each unit one rank and one stratum, where they could differ in those.

A group's time is that of its latest row, and it counts once. Copies with different classes count
for the class of one of them.
"""

import dataclasses
from collections.abc import Iterable, Iterator

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import hashing
from pipeline.context import Context
from pipeline.planning.plan import Plan
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.duplicates import part_count
from pipeline.prepare.replies import WithReplies, chunk_and_replies
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.splitting.boundaries import RANKS
from pipeline.prepare.splitting.ranks import is_undivided, ranks_of
from pipeline.runtime import exactly_once as once
from pipeline.runtime.exchange import gathered, with_parts
from pipeline.runtime.scratch import Blob
from transforms import arrays


class RankUnits(beam.PTransform):
    """Fills in the `ranks` of chunks."""

    def __init__(self, context: Context, row_counts: beam.PCollection) -> None:
        super().__init__()
        self._context, self._row_counts = context, row_counts

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context, counts = self._context, beam.pvalue.AsSingleton(self._row_counts)
        sent = chunks | once.Map(scatter, context, counts)
        replies = sent | context.exchange.ForEachPart(answer, context)
        return (chunks, replies) | WithReplies(settle, context)


def need_one_rank(plan: Plan) -> bool:
    """Whether the rows of a unit could otherwise part, or a group count for all its rows."""
    split = plan.config.split
    if plan.config.shape.is_split_whole:
        return not split.is_stable
    return split.has_strata and not plan.places_copies_apart


def scatter(chunk: Chunk, context: Context, counts: RowCounts) -> pa.Table:
    """Sends each row that is to be divided to the part of its unit."""
    index, config = chunk.read_index(), context.plan.config
    table = ranks_of(index, config.split).append_column("row", pa.array(np.arange(len(index))))
    table = table.append_column("chunk", pa.repeat(chunk.number, len(table)))
    table = table.append_column("unit", index["unit"])
    ties = index["id0"]
    if config.shape.is_split_whole and chunk.sort_keys:
        ties = chunk.sort_keys.table()["group1"].take(index["position"])
    table = table.append_column("tie", ties).filter(is_undivided(index, config.split))
    parts = hashing.scaled(table["unit"].to_numpy(), part_count(counts.read, context))
    return with_parts(table, parts)


def answer(blobs: Iterable[Blob], context: Context) -> Iterator[pa.Table]:
    """Replies to each row whose rank, stratum or count is not its own."""
    table = gathered(blobs).combine_chunks()
    table = table.sort_by([(name, "ascending") for name in ("unit", "tie", "stratum")])
    units, own_ranks = table["unit"].to_numpy(), table["rank"].to_numpy()
    bounds = arrays.runs(units)
    ranks = np.repeat(np.maximum.reduceat(own_ranks, bounds[:-1]), np.diff(bounds))
    strata = table["stratum"].take(np.repeat(bounds[:-1], np.diff(bounds)))
    counts = np.ones(len(table), np.int64)
    if context.plan.config.shape.is_split_whole:
        counts[arrays.positions_in_runs(arrays.runs(units, table["tie"].to_numpy())) > 0] = 0
    differs = (ranks != own_ranks) | (counts == 0)
    differs |= arrays.mask(pc.not_equal(strata, table["stratum"]))
    replies = pa.table([strata, ranks, counts], RANKS).append_column("row", table["row"])
    yield with_parts(replies, table["chunk"].to_numpy()).filter(differs)


def settle(joined: Iterable[Chunk | Blob], context: Context) -> Iterator[Chunk]:
    """Stores the ranks of a chunk's rows, if any differ from their own."""
    chunk, replies = chunk_and_replies(joined)
    if replies is None:
        yield chunk
        return
    own = ranks_of(chunk.read_index(), context.plan.config.split)
    chosen = np.arange(len(own))
    chosen[replies["row"].to_numpy()] = len(own) + np.arange(len(replies))
    ranks = pa.concat_tables([own, replies.select(RANKS.names)]).take(chosen)
    yield dataclasses.replace(chunk, ranks=context.scratch.put(ranks))
