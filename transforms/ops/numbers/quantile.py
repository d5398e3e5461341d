"""The op that replaces a number by its place in train's distribution."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pydantic

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import NumberOp
from transforms.summaries.numbers import QUANTILE_POINTS, Quantiles

_TAIL = 1e-7
"""The share of a normal distribution that is cut off at each end, so that no value is infinite."""


class Quantile(NumberOp):
    """Makes train uniform or normal, as the `QuantileTransformer` of scikit-learn 1.9 does.

    Attributes:
        distribution: The distribution that train then has.
        quantiles: Between how many evenly spaced quantiles it interpolates.
    """

    warns_if_constant = True

    distribution: Literal["uniform", "normal"] = "uniform"
    quantiles: int = pydantic.Field(200, ge=2, le=QUANTILE_POINTS)

    @property
    def summary(self) -> Quantiles:
        return Quantiles()

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        numbers = fitting.summary
        if numbers.count and numbers.low == numbers.high:
            fitting.notice("constant", "is constant in train, so its quantiles say nothing.")
        inner = numbers.quantiles(np.linspace(0, 1, self.quantiles)[1:-1])
        return {"quantiles": np.maximum.accumulate([numbers.low, *inner, numbers.high]).tolist()}

    def apply_to_block(self, block: Tensor, fitted: Sequence[FittedValues]) -> Tensor:
        points, last = (
            tf.constant([feature["quantiles"] for feature in fitted], tf.float64),
            self._last,
        )
        below, up_to = (tf.searchsorted(points, block, side) for side in ("left", "right"))
        start = tf.clip_by_value(below - 1, 0, last - 1)
        low, high = (tf.gather(points, index, batch_dims=1) for index in (start, start + 1))
        between = tf.cast(start, tf.float64) + tf.math.divide_no_nan(block - low, high - low)
        middle_of_ties = tf.cast(below + up_to - 1, tf.float64) / 2
        shares = tf.where(up_to > below, middle_of_ties, between) / last
        shares = tf.where(block >= points[:, -1:], tf.ones_like(shares), shares)
        shares = tf.where(block <= points[:, :1], tf.zeros_like(shares), shares)
        if self.distribution == "uniform":
            return shares
        return tf.math.ndtri(tf.clip_by_value(shares, _TAIL, 1 - _TAIL))

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        shares, points = tf.cast(values, tf.float64), tf.constant(fitted["quantiles"], tf.float64)
        if self.distribution == "normal":
            shares = tf.math.erfc(-shares / np.sqrt(2)) / 2
        ranks = tf.clip_by_value(shares, 0, 1) * self._last
        start = tf.clip_by_value(tf.cast(ranks, tf.int32), 0, self._last - 1)
        low, high = tf.gather(points, start), tf.gather(points, start + 1)
        return low + (ranks - tf.cast(start, tf.float64)) * (high - low)

    @property
    def _last(self) -> int:
        return self.quantiles - 1
