"""The rank that decides a row's split, as computed from that row alone."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.splits.base import Split
from pipeline.prepare.splitting.boundaries import RANKS
from pipeline.rows import hashing
from transforms.columns import arrays


def ranks_of(index: pa.Table, split: Split) -> pa.Table:
    """Returns the rank of each row, in the schema `RANKS`."""
    ranks = index["rank"]
    if split.goes_by_key:
        ranks = hashing.draw(index["unit"].to_numpy(), split.seed, hashing.SPLIT_SALT)
    return pa.table([index["stratum"], ranks, np.ones(len(index), np.int64)], RANKS)


def is_undivided(index: pa.Table, split: Split) -> arrays.Mask:
    """Tells which rows the split method divides: all rows, or only the rows of the train files."""
    return arrays.mask(pc.is_in(index["split"], pa.array(["", split.train])))
