"""The moments, range and quantiles of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from transforms.summaries.base import Summary, TrainValues

QUANTILE_POINTS = 2048
"""How many order statistics a part keeps. A quantile's rank is off by at most one part in this."""

QUANTILE_BUCKETS = 256
"""Buckets are uniform samples, so those after the first 4 GB would add cost and no accuracy."""


@dataclass(frozen=True)
class Numbers:
    """A summary of the finite values of a column, or of a part of a column.

    Attributes:
        squares: The sum of squared distances from the mean.
        unusable: How many values were present, but infinite or outside an op's domain.
        points: Sorted values. Each stands for as many values as its entry in `weights` says.
    """

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    low: float = 0.0
    high: float = 0.0
    unusable: int = 0
    points: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    weights: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, values: NDArray[np.float64], *, quantiles: bool, unusable: int = 0) -> "Numbers":
        """Summarises finite values."""
        count = len(values)
        if not count:
            return cls(unusable=unusable)
        kept = min(count, QUANTILE_POINTS) if quantiles else 0
        ranks = (2 * np.arange(kept) + 1) * count // max(2 * kept, 1)
        mean = values.mean()
        return cls(
            count=count,
            mean=float(mean),
            squares=float(np.square(values - mean).sum()),
            low=float(values.min()),
            high=float(values.max()),
            unusable=unusable,
            points=np.sort(values)[ranks] if kept else np.empty(0),
            weights=np.full(kept, count / max(kept, 1)),
        )

    @classmethod
    def merge(cls, parts: Sequence["Numbers"]) -> "Numbers":
        """Merges parts. The last bits of the result depend on their order."""
        unusable = sum(part.unusable for part in parts)
        parts = [part for part in parts if part.count]
        if not parts:
            return cls(unusable=unusable)
        counts = np.array([part.count for part in parts])
        means = np.array([part.mean for part in parts])
        low, high = min(part.low for part in parts), max(part.high for part in parts)
        mean = low if low == high else float(np.average(means, weights=counts))
        within = sum(part.squares for part in parts)
        points = np.concatenate([part.points for part in parts])
        order = np.argsort(points, kind="stable")
        return cls(
            count=int(counts.sum()),
            mean=mean,
            squares=0.0 if low == high else within + float((counts * (means - mean) ** 2).sum()),
            low=low,
            high=high,
            unusable=unusable,
            points=points[order],
            weights=np.concatenate([part.weights for part in parts])[order],
        )

    @property
    def std(self) -> float:
        """The population's standard deviation."""
        return float(np.sqrt(self.squares / self.count)) if self.count else 0.0

    def quantiles(self, shares: ArrayLike) -> list[float]:
        """Interpolates as `np.quantile` does, and equals it where no part was thinned."""
        shares = np.asarray(shares, dtype=np.float64)
        if not len(self.points):
            return [self.mean] * len(shares)
        ranks = np.cumsum(self.weights) - (self.weights + 1) / 2
        return np.interp(shares * (self.weights.sum() - 1), ranks, self.points).tolist()


@dataclass(frozen=True)
class Moments(Summary[Numbers]):
    """The count, mean, spread and range."""

    def start(self) -> Numbers:
        return Numbers()

    def add(self, state: Numbers, train: TrainValues) -> Numbers:
        values = train.values.to_numpy().astype(np.float64)
        added = Numbers.of(values, quantiles=self._keeps_points(train), unusable=train.unusable)
        return self.merge([state, added]) if state.count or state.unusable else added

    def merge(self, states: Sequence[Numbers]) -> Numbers:
        return Numbers.merge(states)

    def _keeps_points(self, train: TrainValues) -> bool:
        return False


@dataclass(frozen=True)
class Quantiles(Moments):
    """The moments, and enough order statistics for any quantile."""

    def _keeps_points(self, train: TrainValues) -> bool:
        return train.bucket < QUANTILE_BUCKETS
