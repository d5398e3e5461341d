"""Ops that change a number by a fixed rule. Each leaves NaN, the missing value, as it is."""

from collections.abc import Sequence
from typing import Self

import pydantic

from transforms.fitting import FittedValues
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import NumberOp, per_feature


class Log1p(NumberOp):
    """Gives log(1 + x). For values of -1 or less it needs `clip` before it, or a `fill`."""

    digits = "scaled"
    is_partial = True

    def apply_to_block(self, block: Tensor, fitted: Sequence[FittedValues]) -> Tensor:
        return tf.math.log1p(block)

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return tf.math.expm1(tf.cast(values, tf.float64))


class Clip(NumberOp):
    """Moves values beyond `min` or `max` to that bound.

    Attributes:
        min: The lower bound.
        max: The upper bound.
    """

    min: float | None = None
    max: float | None = None

    @pydantic.model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("clip needs `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self

    def apply_to_block(self, block: Tensor, fitted: Sequence[FittedValues]) -> Tensor:
        # Not tf.maximum, whose result for NaN depends on the kernel.
        for bound, beyond in (self.min, tf.less), (self.max, tf.greater):
            if bound is not None:
                limit = per_feature([bound])
                block = tf.where(beyond(block, limit), limit, block)
        return block

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return values
