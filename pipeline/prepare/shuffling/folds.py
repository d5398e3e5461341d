"""Draws the number that decides each row's fold, for ops that give train out-of-fold values."""

import numpy as np
import pyarrow as pa

from pipeline import hashing
from pipeline.planning.plan import Plan
from transforms.graph import FOLD_DRAWS

_DRAWS = 2**31


def with_fold_draws(values: pa.Table, index: pa.Table, plan: Plan) -> pa.Table:
    """Adds the column `FOLD_DRAWS` to a chunk's values, if an op needs it.

    Rows that the split keeps together share a fold, so that train's values are made as eval's
    are. Rows that are merely equal do not: in a narrow table, the other folds would then lack a
    row's label altogether, which would give it away.
    """
    if not plan.has_out_of_fold_values:
        return values
    config, salt = plan.config, hashing.FOLD_SALT
    has_own_key = not set(plan.identity_columns) <= set(plan.hashed_columns)
    if (has_own_key or config.shape.gathers) and not config.split.goes_by_time:
        drawn = hashing.draw(index["rank"].to_numpy(), config.seed, salt)
    else:
        drawn = hashing.draw(index["id0"].to_numpy(), config.seed, salt, index["copy"].to_numpy())
    of_records = np.zeros(len(values), np.int64)
    of_records[index["position"].to_numpy()] = hashing.scaled(drawn, _DRAWS)
    return values.append_column(FOLD_DRAWS, config.shape.for_each_row(of_records, values))
