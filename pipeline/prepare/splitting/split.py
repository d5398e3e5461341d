"""Gives each row the split whose range of ranks holds the row's rank."""

from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.splits.base import Split
from pipeline.plan.context import PrepareContext
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare.by_key import ByKey
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.splitting import units
from pipeline.prepare.splitting.boundaries import Boundaries, FindBoundaries
from pipeline.prepare.splitting.ranks import is_undivided, ranks_of
from pipeline.runtime import checked
from transforms.columns import arrays


class AssignSplits(beam.PTransform):
    """Fills in the `split` of chunks. A row that is already in a split other than train stays.

    It returns the chunks, and their `Boundaries` as a value or a PCollection, if it has any.
    """

    def __init__(self, context: PrepareContext, parts: beam.PCollection) -> None:
        super().__init__()
        self._context, self._parts = context, parts

    @beam.typehints.no_annotations
    def expand(self, chunks: beam.PCollection) -> tuple[beam.PCollection, Any]:
        context, split = self._context, self._context.plan.split
        if not split.names or split.divides_keys:
            return chunks, None
        if units.need_one_rank(context.plan):
            steps = units.scatter, units.compute_by_key, units.apply_replies
            chunks |= ByKey(context, self._parts, *steps, args=(context,))
        fixed_boundaries = split.fixed_boundaries(context.plan.split_values)
        if fixed_boundaries is not None:
            boundaries = Boundaries.of_all_rows(fixed_boundaries)
            return chunks | checked.Map(assign, context, boundaries), boundaries
        ranks = chunks | checked.Map(undivided_ranks, split)
        if split.counts_back:
            highest = ranks | checked.Map(highest_rank) | checked.Combine(_highest)
            found = highest | checked.Apply(counted_back, context.plan)
        else:
            found = ranks | FindBoundaries(split.ranges, split.histogram_bits)
        return chunks | checked.Map(assign, context, found), found


def highest_rank(ranks: pa.Table) -> int:
    """Returns the highest of some ranks."""
    return _highest(ranks["rank"].to_numpy())


def counted_back(rank: int, plan: PreparePlan) -> Boundaries:
    """Returns the boundaries of a split that counts back from a rank."""
    assert plan.split_column
    return Boundaries.of_all_rows(plan.split.counted_back(rank, plan.split_column.zone))


def _highest(ranks: Any) -> int:
    return int(np.max(np.asarray(ranks, np.uint64), initial=0))


def undivided_ranks(chunk: Chunk, split: Split) -> pa.Table:
    """Returns the ranks of the rows that are to be divided."""
    index = chunk.read_index()
    ranks = _ranks(chunk, index, split)
    return ranks.filter(is_undivided(index, split) & (ranks["count"].to_numpy() > 0))


def assign(chunk: Chunk, context: PrepareContext, boundaries: Boundaries) -> Chunk:
    """Gives each undivided row the name of the last split whose boundary its rank has reached."""
    index, split = chunk.read_index(), context.plan.split
    chosen = boundaries.splits_of(_ranks(chunk, index, split))
    splits = pc.if_else(is_undivided(index, split), chosen, arrays.flat(index["split"]))
    return chunk.with_column("split", splits, context.scratch)


def _ranks(chunk: Chunk, index: pa.Table, split: Split) -> pa.Table:
    return chunk.ranks.table() if chunk.ranks else ranks_of(index, split)
