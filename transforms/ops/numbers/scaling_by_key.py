"""The form of `z_score` that has statistics for each key."""

from typing import Any

import numpy as np
import pyarrow as pa

from transforms.columns.arrays import Ints
from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import RowContext
from transforms.ops.categories import by_key
from transforms.ops.categories.vocabulary import FIRST_ID, ids_of
from transforms.ops.interfaces import Keyed, ReadsNumbers
from transforms.options import Names
from transforms.summaries.base import TrainValues
from transforms.summaries.by_key import Floats, MomentArrays, MomentsByKey


class ZScoreByKey(ReadsNumbers, Keyed):
    """Scales the train rows of each key to a mean of 0 and a standard deviation of 1.

    The statistics of all of train stand in for those of an unknown key, and for a standard
    deviation of 0. A missing number gives 0.
    """

    gives = "float"
    on_lists = "never"
    takes_missing = True

    by: Names

    @property
    def key_columns(self) -> tuple[str, ...]:
        return self.by

    @property
    def summary(self) -> MomentsByKey:
        return MomentsByKey(_numbers_by_key)

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        summary = fitting.summary.sort_by("key")
        keys, rows = by_key.numbered(summary["key"])
        by_key.check_size(fitting, len(keys), 2)
        moments = MomentArrays.of(summary)
        per_key, overall = moments.pooled(rows, FIRST_ID + len(keys)), moments.overall()
        means = np.where(per_key.count > 0, per_key.mean, overall.mean)
        stds = np.sqrt(np.where(per_key.variance > 0, per_key.variance, overall.variance))
        values = by_key.store(fitting, keys, np.column_stack([means, stds]))
        return values | {"mean": overall.mean.item(), "std": np.sqrt(overall.variance).item()}

    def outputs(self, values: Tensor, rows: RowContext, fitted: FittedValues) -> list[Tensor]:
        statistics = by_key.look_up(by_key.table_of(fitted), rows.keys, fitted)
        scores = tf.math.divide_no_nan(values - statistics[:, 0], statistics[:, 1])
        return [tf.where(tf.math.is_finite(values), scores, tf.zeros_like(scores))]


def unscaled_by_key(scores: Tensor, keys: Tensor, fitted: FittedValues) -> Tensor:
    """Returns scores in their own units. The first axis has an entry for each key."""
    statistics = tf.gather(by_key.table_of(fitted), ids_of(keys, fitted, inline=True))
    means, stds = (
        tf.reshape(column, [-1, *[1] * (scores.shape.rank - 1)])
        for column in tf.unstack(statistics, axis=1)
    )
    return tf.cast(scores, tf.float64) * stds + means


def _numbers_by_key(train: TrainValues) -> tuple[pa.Array, Ints, Floats]:
    numbers = train.values.to_numpy()
    return train.keys, np.zeros(len(numbers), np.int64), numbers
