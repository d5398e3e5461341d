"""Ops that shift and scale a number by statistics of train."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pydantic

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import Op
from transforms.ops.interfaces import Keyed, NumberOp, per_feature
from transforms.ops.numbers.scaling_by_key import ZScoreByKey, unscaled_by_key
from transforms.options import Names
from transforms.summaries.numbers import Moments, Quantiles


class Scaler(NumberOp):
    """Gives (x - centre) / spread, or 0 where the column was constant."""

    warns_if_constant = True

    @property
    def summary(self) -> Moments:
        return Moments()

    def statistics(self, fitting: Fitting) -> dict[str, float]:
        """Returns the fitted values."""
        raise NotImplementedError

    def centre_and_spread(self, values: Mapping[str, Any]) -> tuple[float, float]:
        """Returns the centre and the spread, given the fitted values."""
        raise NotImplementedError

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        numbers = fitting.summary
        if numbers.count and _are_equal(numbers.low, numbers.high):
            fitting.notice("constant", "is constant in train, so it scales to 0.")
        return self.statistics(fitting)

    def apply_to_block(self, block: Tensor, fitted: Sequence[FittedValues]) -> Tensor:
        pairs = (self.centre_and_spread(feature.values) for feature in fitted)
        centres, spreads = zip(*pairs, strict=True)
        return tf.math.divide_no_nan(block - per_feature(centres), per_feature(spreads))

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        centre, spread = (
            tf.constant(statistic, tf.float64)
            for statistic in self.centre_and_spread(fitted.values)
        )
        return tf.cast(values, tf.float64) * spread + centre


class ZScore(Scaler, Keyed):
    """Gives train a mean of 0 and a standard deviation of 1.

    Attributes:
        by: Columns for each of whose values the mean and the deviation are taken apart.
    """

    digits = "scaled"

    by: Names | None = pydantic.Field(None, min_length=1)

    @property
    def key_columns(self) -> tuple[str, ...]:
        return self.by or ()

    def expand(self, taken: str) -> list[Op]:
        return [ZScoreByKey(**self.model_dump())] if self.by else [self]

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        if self.by:
            raise NotImplementedError(f"{self.op} with `by` cannot be undone without the key")
        return super().invert(values, fitted)

    def invert_by_key(self, values: Tensor, keys: Tensor, fitted: FittedValues) -> Tensor:
        return unscaled_by_key(values, keys, fitted)

    def statistics(self, fitting: Fitting) -> dict[str, float]:
        numbers = fitting.summary
        is_constant = _are_equal(numbers.low, numbers.high)
        return {"mean": numbers.mean, "std": 0.0 if is_constant else numbers.std}

    def centre_and_spread(self, values: Mapping[str, Any]) -> tuple[float, float]:
        return values["mean"], values["std"]


class MinMax(Scaler):
    """Maps train's range to [0, 1]. Values beyond that range are not clipped."""

    digits = "scaled"

    def statistics(self, fitting: Fitting) -> dict[str, float]:
        low, high = fitting.summary.low, fitting.summary.high
        return {"min": low, "max": low if _are_equal(low, high) else high}

    def centre_and_spread(self, values: Mapping[str, Any]) -> tuple[float, float]:
        return values["min"], np.subtract(values["max"], values["min"])


class Robust(Scaler):
    """Centres on the median and divides by the distance between the quartiles."""

    @property
    def summary(self) -> Quantiles:
        return Quantiles()

    def statistics(self, fitting: Fitting) -> dict[str, float]:
        q1, median, q3 = fitting.summary.quantiles([0.25, 0.5, 0.75])
        scale = 0.0 if _are_equal(q1, q3) else q3 - q1
        if not scale and not _are_equal(fitting.summary.low, fitting.summary.high):
            fitting.notice(
                "constant", "has equal quartiles in train, so it is centred but not scaled."
            )
            scale = 1.0
        return {"median": median, "q1": q1, "q3": q3, "scale": scale}

    def centre_and_spread(self, values: Mapping[str, Any]) -> tuple[float, float]:
        return values["median"], values["scale"]


def _are_equal(low: float, high: float) -> bool:
    """Whether two numbers are equal but for their last bit.

    An op such as `log1p` gives a last bit that depends on a value's place in its batch.
    """
    return bool(high - low <= 2 * np.spacing(abs(high)))
