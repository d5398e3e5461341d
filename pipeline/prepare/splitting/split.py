"""Gives each row the split whose range of ranks holds the row's rank."""

from collections.abc import Sequence

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.splits.base import Split
from pipeline.plan.context import PrepareContext
from pipeline.prepare.by_key import ByKey
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.splitting import units
from pipeline.prepare.splitting.boundaries import Boundaries, FindBoundaries
from pipeline.prepare.splitting.ranks import is_undivided, ranks_of
from pipeline.runtime import checked
from transforms.columns import arrays


class AssignSplits(beam.PTransform):
    """Fills in the `split` of chunks. A row that is already in a split other than train stays."""

    def __init__(self, context: PrepareContext, parts: beam.PCollection) -> None:
        super().__init__()
        self._context, self._parts = context, parts

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context, split = self._context, self._context.plan.split
        if not split.names or split.divides_keys:
            return chunks
        if units.need_one_rank(context.plan):
            steps = units.scatter, units.compute_by_key, units.apply_replies
            chunks |= ByKey(context, self._parts, *steps, args=(context,))
        fixed_boundaries = split.fixed_boundaries(context.plan.split_values)
        if fixed_boundaries is not None:
            names, starts = zip(*fixed_boundaries, strict=True)
            return chunks | checked.Map(assign, context, names, Boundaries.of_all_rows(starts[1:]))
        names, shares = zip(*split.ranges, strict=True)
        find_boundaries = FindBoundaries(shares, split.histogram_bits)
        boundaries = chunks | checked.Map(undivided_ranks, split) | find_boundaries
        return chunks | checked.Map(assign, context, names, boundaries)


def undivided_ranks(chunk: Chunk, split: Split) -> pa.Table:
    """Returns the ranks of the rows that are to be divided."""
    index = chunk.read_index()
    ranks = _ranks(chunk, index, split)
    return ranks.filter(is_undivided(index, split) & (ranks["count"].to_numpy() > 0))


def assign(
    chunk: Chunk, context: PrepareContext, names: Sequence[str], boundaries: Boundaries
) -> Chunk:
    """Gives each undivided row the name of the last split whose boundary its rank has reached."""
    index, split = chunk.read_index(), context.plan.split
    chosen = pa.array(names).take(boundaries.splits_of(_ranks(chunk, index, split)))
    splits = pc.if_else(is_undivided(index, split), chosen, arrays.flat(index["split"]))
    return chunk.with_column("split", splits, context.scratch)


def _ranks(chunk: Chunk, index: pa.Table, split: Split) -> pa.Table:
    return chunk.ranks.table() if chunk.ranks else ranks_of(index, split)
