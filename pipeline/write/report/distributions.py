"""A column's distribution in a few numbers, and how far other values stray from it."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.output.manifest import Distribution
from pipeline.write.report.sample import ColumnSample

_STEPS, _TOP, _MAX_LENGTH = 20, 12, 200
_MIN_POINTS, _SCALE = 6, 1.4
_FAR_RANGES, _FAR_SHARE = 10, 0.01
_DRIFT = 0.15
"""The share of rows by which two distributions must differ, beyond what chance explains."""


def distribution_of(column: ColumnSample) -> Distribution:
    """Returns the distribution of a column's sample. An infinity counts as missing."""
    present, count = _finite(column), len(column.values)
    missing = 1 - len(present) / max(count, 1)
    if not len(present):
        return Distribution(count=count, missing=missing)
    if pa.types.is_string(present.type):
        counts = pa.Table.from_struct_array(present.value_counts())
        commonest_first = counts.sort_by([("counts", "descending"), ("values", "ascending")])
        rows = commonest_first[:_TOP].to_pylist()
        shares = [(row["values"], row["counts"] / len(present)) for row in rows]
        top = [(value, share) for value, share in shares if len(value) < _MAX_LENGTH]
        return Distribution(count=count, missing=missing, distinct=len(counts), top=top)
    numbers = np.sort(present.to_numpy().astype(np.float64))
    points = np.unique(numbers[np.linspace(0, len(numbers) - 1, _STEPS + 1).astype(int)])
    below = numbers.searchsorted(points, side="right") / len(numbers)
    pairs = list(zip(points.tolist(), below.tolist(), strict=True))
    return Distribution(count=count, missing=missing, below=pairs)


def drift(reference: Distribution, column: ColumnSample) -> float:
    """Returns the share of rows by which a sample differs from the reference.

    Returns 0 if the difference is small, or if chance explains it.
    """
    present, count = _finite(column), len(column.values)
    gaps = [(abs(reference.missing - 1 + len(present) / max(count, 1)), count)]
    if len(present) and reference.below:
        points, below = np.array(reference.below).T
        shares = np.sort(present.to_numpy()).searchsorted(points, side="right") / len(present)
        gaps.append((float(np.abs(shares - below).max()), len(present)))
    elif len(present) and reference.top:
        tokens, expected = zip(*reference.top, strict=True)
        positions = pc.index_in(present, pa.array(tokens)).drop_null().to_numpy()
        excess = np.bincount(positions, minlength=len(tokens)) / len(present) - expected
        gaps.append((float(np.abs(excess).sum() + abs(excess.sum())) / 2, len(present)))
    large = [gap for gap, size in gaps if gap > _DRIFT + _by_chance(reference, size)]
    return max(large, default=0.0)


def change_of_scale(reference: Distribution, column: ColumnSample) -> float:
    """Returns the factor by which a quantity has grown, or 0 if it is near 1 or due to chance.

    This catches a change of units. In a widely spread quantity, such a change moves few values past
    each other, so `drift` misses it.
    """
    present = _finite(column)
    if not len(present) or len(reference.below or ()) < _MIN_POINTS:
        return 0
    points, below = np.array(reference.below).T
    numbers, is_inner = np.sort(present.to_numpy()), (points > 0) & (below < 1)
    if points[0] < 0 or not is_inner.any():
        return 0
    points, below = points[is_inner], below[is_inner]
    factor = float(np.median(np.quantile(numbers, below, method="inverted_cdf") / points))
    gap = np.abs(numbers.searchsorted(points, side="right") / len(numbers) - below).max()
    is_far = factor > _SCALE or 0 < factor < 1 / _SCALE
    return factor if is_far and gap > _by_chance(reference, len(numbers)) else 0


def far_outside(reference: Distribution, column: ColumnSample) -> float:
    """Returns the share of numbers that lie many times their earlier range outside it, or 0."""
    present = _finite(column)
    if not len(present) or len(reference.below or ()) < _MIN_POINTS:
        return 0
    points, _ = np.array(reference.below).T
    distances = np.abs(present.to_numpy() - np.clip(present.to_numpy(), points[0], points[-1]))
    share = float((distances > _FAR_RANGES * (points[-1] - points[0])).mean())
    return share if share >= _FAR_SHARE else 0


def _by_chance(reference: Distribution, values: int) -> float:
    """Returns the gap that two samples of one distribution rarely exceed."""
    known = max(reference.count * (1 - reference.missing), 1)
    return 1.5 * math.sqrt(1 / known + 1 / max(values, 1))


def _finite(column: ColumnSample) -> pa.Array:
    present = column.present
    return present.filter(pc.is_finite(present)) if pa.types.is_floating(present.type) else present
