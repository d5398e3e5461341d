"""Gives each row its split: the one whose range of ranks holds the row's."""

from collections.abc import Sequence

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.context import Context
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.splitting.boundaries import RANKS, Boundaries, FindBoundaries
from pipeline.runtime import exactly_once as once
from pipeline.splits.base import Split
from transforms import arrays


class AssignSplits(beam.PTransform):
    """Fills in the `split` of chunks. Rows that have another one than train keep theirs."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context, split = self._context, self._context.plan.config.split
        if not split.names or split.divides_keys:
            return chunks
        fixed = split.fixed_boundaries(context.plan.split_values)
        if fixed is not None:
            names, starts = zip(*fixed, strict=True)
            return chunks | once.Map(assign, context, names, Boundaries.of_all_rows(starts[1:]))
        names, shares = zip(*split.ranges, strict=True)
        find = FindBoundaries(shares, split.histogram_bits)
        found = beam.pvalue.AsSingleton(chunks | once.Map(undivided_ranks, split) | find)
        return chunks | once.Map(assign, context, names, found)


def undivided_ranks(chunk: Chunk, split: Split) -> pa.Table:
    """Returns the ranks of the rows that are to be divided."""
    index = chunk.read_index()
    return ranks_of(index.filter(is_undivided(index, split)), split)


def assign(chunk: Chunk, context: Context, names: Sequence[str], boundaries: Boundaries) -> Chunk:
    """Gives each undivided row the name of the last split whose boundary its rank has reached."""
    index, split = chunk.read_index(), context.plan.config.split
    chosen = pa.array(names).take(boundaries.splits_of(ranks_of(index, split)))
    splits = pc.if_else(is_undivided(index, split), chosen, arrays.flat(index["split"]))
    return chunk.with_column("split", splits, context.scratch)


def ranks_of(index: pa.Table, split: Split) -> pa.Table:
    """Returns the final rank of each row, in the schema `RANKS`."""
    ranks = split.draw(index["rank"].to_numpy(), index["copy"].to_numpy())
    return pa.table([index["stratum"], ranks, np.ones(len(index), np.int64)], RANKS)


def is_undivided(index: pa.Table, split: Split) -> arrays.Mask:
    """Tells which rows the method divides: all, or those of the train files."""
    return arrays.mask(pc.is_in(index["split"], pa.array(["", split.train])))
