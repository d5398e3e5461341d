"""Draws the number that decides each row's fold, for ops that give train out-of-fold values."""

import numpy as np
import pyarrow as pa

from pipeline.plan.prepare_plan import PreparePlan
from pipeline.rows import hashing
from transforms.graph.evaluation import FOLD_DRAWS

_DRAWS = 2**31


def with_fold_draws(values: pa.Table, index: pa.Table, plan: PreparePlan) -> pa.Table:
    """Adds the column `FOLD_DRAWS` to a chunk's values, if an op needs it.

    The rows of a unit share a fold, and so do a row's pieces. No row then sees its own label by
    way of another, and train's values are made as eval's are.
    """
    if not plan.draws_folds:
        return values
    drawn = hashing.draw(index["unit"].to_numpy(), plan.seed, hashing.FOLD_SALT)
    of_records = np.zeros(len(values), np.int64)
    of_records[index["position"].to_numpy()] = hashing.scaled(drawn, _DRAWS)
    return values.append_column(FOLD_DRAWS, plan.shape.for_each_row(of_records, values))
