"""A column's distribution in a few numbers, and how far other values stray from it."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays
from pipeline.parsing import raw

Distribution = dict[str, Any]
"""Fit for JSON. `below` pairs a number with the share of values at or below it, and `top` pairs a
common value with its share."""

_STEPS, _TOP = 20, 12
_DRIFT = 0.15
"""The share of rows by which two distributions must differ, over what chance explains."""


def distribution_of(values: pa.Array) -> Distribution:
    """Describes cleaned raw values. Shares other than `missing` are of the values present."""
    present = _present(values)
    found: Distribution = {"count": len(values), "missing": 1 - len(present) / max(len(values), 1)}
    if not len(present):
        return found
    if pa.types.is_string(values.type):
        counts = pa.Table.from_struct_array(present.value_counts())
        top = counts.sort_by([("counts", "descending"), ("values", "ascending")])[:_TOP].to_pylist()
        shares = [[row["values"], row["counts"] / len(present)] for row in top]
        return found | {
            "distinct": len(counts),
            "top": [one for one in shares if len(one[0]) < 200],
        }
    numbers = np.sort(present.to_numpy().astype(np.float64))
    points = np.unique(numbers[np.linspace(0, len(numbers) - 1, _STEPS + 1).astype(int)])
    below = numbers.searchsorted(points, side="right") / len(numbers)
    return found | {"below": np.column_stack([points, below]).tolist()}


def drift(reference: Distribution, values: pa.Array) -> float:
    """Returns by what share of rows `values` differ, or 0 unless that is large and not chance."""
    present = _present(values)
    gaps = [(abs(reference["missing"] - 1 + len(present) / max(len(values), 1)), len(values))]
    if len(present) and "below" in reference:
        points, below = np.array(reference["below"]).T
        shares = np.sort(present.to_numpy()).searchsorted(points, side="right") / len(present)
        gaps.append((float(np.abs(shares - below).max()), len(present)))
    elif len(present) and reference.get("top"):
        tokens, expected = zip(*reference["top"], strict=True)
        positions = pc.index_in(present, pa.array(tokens)).drop_null().to_numpy()
        excess = np.bincount(positions, minlength=len(tokens)) / len(present) - expected
        gaps.append((float(np.abs(excess).sum() + abs(excess.sum())) / 2, len(present)))
    known = max(reference["count"] * (1 - reference["missing"]), 1)
    return max(gap * (gap > _DRIFT + 1.5 * math.sqrt(1 / known + 1 / max(n, 1))) for gap, n in gaps)


def _present(values: pa.Array) -> pa.Array:
    present = ~raw.missing(values)
    if pa.types.is_floating(values.type):
        present &= arrays.mask(pc.is_finite(values))
    return values.filter(present)
