"""The op that turns a number into the id of its interval."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pydantic

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import NumberOp
from transforms.summaries.numbers import Quantiles


class Bucketize(NumberOp):
    """Gives the id of the interval that a value lies in, as `tft.apply_buckets` does.

    Attributes:
        buckets: How many intervals of equal frequency to make of train, by default 10. There are
            fewer if some quantiles are equal.
        boundaries: The boundaries between the intervals, in place of fitted ones.
    """

    gives = "ids"

    buckets: int | None = pydantic.Field(None, ge=2, le=10_000)
    boundaries: tuple[float, ...] | None = pydantic.Field(None, min_length=1)

    @pydantic.model_validator(mode="after")
    def _check_boundaries(self) -> Self:
        if self.boundaries and self.buckets:
            raise ValueError("give `buckets` or `boundaries`, not both")
        if self.boundaries and np.any(np.diff(self.boundaries) <= 0):
            raise ValueError("`boundaries` must rise")
        return self

    @property
    def summary(self) -> Quantiles | None:
        return None if self.boundaries else Quantiles()

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        if self.boundaries:
            boundaries = list(self.boundaries)
        else:
            buckets = self.buckets or 10
            boundaries = sorted(set(fitting.summary.quantiles(np.arange(1, buckets) / buckets)))
        return {"boundaries": boundaries, "size": len(boundaries) + 1}

    def apply_to_block(self, block: Tensor, fitted: Sequence[FittedValues]) -> Tensor:
        table = np.full((len(fitted), max(feature["size"] for feature in fitted)), np.inf)
        for row, feature in zip(table, fitted, strict=True):
            row[: len(feature["boundaries"])] = feature["boundaries"]
        return tf.searchsorted(tf.constant(table), block, side="right", out_type=tf.int64)
