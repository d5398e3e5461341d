"""Ops that no config names: they fill missing values, and narrow a chain's result to float32."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from transforms.columns import TYPES
from transforms.columns.base import Constant
from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import Op, RowContext
from transforms.ops.interfaces import NumberOp, per_feature
from transforms.summaries.numbers import Moments, Numbers, Quantiles

STATISTICS = ("mean", "median")
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class _Fill(Op):
    """Replaces missing values by a `constant` or a `statistic`, and may `flag` where they were."""

    op: str = "fill"
    constant: Constant | None = None
    statistic: str | None = None
    flag: bool = False

    @property
    def summary(self) -> Moments | None:
        return {"mean": Moments(), "median": Quantiles(), None: None}[self.statistic]

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        numbers: Numbers | None = fitting.summary
        if numbers is None:
            return {}
        if not numbers.count:
            fitting.notice("mostly_empty", "has no values in train, so its statistics are 0.")
        fitting.unusable = numbers.unusable
        if numbers.unusable:
            fitting.notice(
                "filled_values",
                f"has {numbers.unusable:,} train values that are infinite or that its ops are not"
                " defined for. They are filled, as missing values are.",
            )
        if self.statistic == "median":
            return {"fill": numbers.quantiles([0.5])[0]}
        return {"fill": numbers.mean} if self.statistic else {}

    @property
    def extras(self) -> tuple[str, ...]:
        return ("missing",) if self.flag else ()

    def flags(self, values: Tensor) -> Sequence[Tensor]:
        """Returns a tensor for each of `extras`, given the values before they are filled."""
        return [tf.cast(self._is_missing(values), tf.int64)] if self.flag else []

    def outputs(self, values: Tensor, rows: RowContext, fitted: FittedValues) -> Sequence[Tensor]:
        flags = self.flags(values)
        return [self.apply(values, fitted), *flags]

    def _is_missing(self, values: Tensor) -> Tensor:
        raise NotImplementedError


class FillValues(_Fill):
    """Fills text or a raw tensor, whose column type is `type`."""

    reads = "raw"

    type: str

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        fill = fitted.values.get("fill", self.constant)
        if fill is None:
            return values
        return tf.where(self._is_missing(values), TYPES[self.type].as_raw(fill), values)

    def _is_missing(self, values: Tensor) -> Tensor:
        return TYPES[self.type].is_missing(values)


class FillNumbers(NumberOp, _Fill):
    """Fills numbers. A constant first goes through the ops `before`, as the numbers did.

    With neither a constant nor a statistic, it leaves missing values to the op after it.
    """

    op: str = "fill"
    before: tuple[Op, ...] = ()

    @property
    def summary(self) -> Moments:
        """Even a constant fill has a summary, in order to warn of values that count as missing."""
        return super().summary or Moments()

    def apply_to_block(self, block: Tensor, fitted: Sequence[FittedValues]) -> Tensor:
        if self.constant is None and self.statistic is None:
            return block
        if self.constant is None:
            fills = per_feature([feature["fill"] for feature in fitted])
        else:
            fills = tf.constant([float(self.constant)], tf.float64)
            for op in self.before:
                fills = op.apply(fills, FittedValues(fitted[0].name, op.fit(Fitting(""))))
            fills = tf.where(tf.math.is_finite(fills), fills, tf.zeros_like(fills))
        return tf.where(self._is_missing(block), fills, block)

    def _is_missing(self, values: Tensor) -> Tensor:
        return ~tf.math.is_finite(values)


class ToFloat32(NumberOp):
    """Ends a chain of float64 arithmetic with the type that a record can hold."""

    op: str = "to_float32"

    def apply_to_block(self, block: Tensor, fitted: Sequence[FittedValues]) -> Tensor:
        return tf.cast(tf.clip_by_value(block, -_FLOAT32_MAX, _FLOAT32_MAX), tf.float32)
