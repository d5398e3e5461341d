"""The report's two kinds of chart, each of which overlays the splits."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_BINS, _BARS, HEIGHT = 24, 6, 50
_TAIL = 0.005
"""The share of values at each end that go into the outer bins, so that outliers hide nothing."""


@dataclass(frozen=True)
class Histogram:
    """For each split, an SVG outline with one unit for each bin and a top of `HEIGHT`."""

    title: str
    bins: int
    outlines: dict[str, str]
    low: str
    high: str


@dataclass(frozen=True)
class Bars:
    """The commonest values, each with its share in every split."""

    title: str
    rows: list[tuple[str, dict[str, float]]]

    @property
    def top(self) -> float:
        """The share of the longest bar."""
        return max(share for _, shares in self.rows for share in shares.values())


def number(value: float) -> str:
    """Formats a number in a few characters."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def date(seconds: float) -> str:
    """Formats seconds since 1970 as a date."""
    days = min(max(seconds / 86_400, -719_162), 2_932_896)  # Python has the years 1 to 9999.
    return (datetime(1970, 1, 1) + timedelta(days)).date().isoformat()


def histogram(
    title: str, splits: Mapping[str, np.ndarray], spell: Callable[[float], str] = number
) -> Histogram | None:
    """Returns a histogram of each split's finite values. `spell` formats the axis's ends."""
    finite = {
        name: values[np.isfinite(values)].astype(np.float64) for name, values in splits.items()
    }
    pooled = np.sort(np.concatenate(list(finite.values())))
    if not len(pooled):
        return None
    low, high = pooled[int(len(pooled) * _TAIL)], pooled[-1 - int(len(pooled) * _TAIL)]
    span = high / 2 - low / 2 or 1  # Halves cannot overflow.

    def placed(values: np.ndarray) -> np.ndarray:
        return (values.clip(low, high) / 2 - low / 2) / span

    step, width = _step_and_width(placed(pooled))
    shares, bins = {}, int((placed(high) + step / 2) / width) + 1
    for name, values in finite.items():
        places = ((placed(values) + step / 2) / width).astype(int)
        shares[name] = np.bincount(places, minlength=bins) / max(len(values), 1)
    top = max(bin_shares.max() for bin_shares in shares.values())
    outlines = {name: _outline(bin_shares / top) for name, bin_shares in shares.items()}
    below, above = "≤ " if pooled[0] < low else "", "≥ " if pooled[-1] > high else ""
    return Histogram(title, bins, outlines, below + spell(low), above + spell(high))


def bars(
    title: str, splits: Mapping[str, pa.Array], spell: Callable[[list], Sequence[str]] = list
) -> Bars | None:
    """Returns bars for the commonest values of the first split. `spell` names the values."""
    counts = pa.Table.from_struct_array(next(iter(splits.values())).value_counts())
    if not len(counts):
        return None
    best = pc.select_k_unstable(counts, _BARS, [("counts", "descending"), ("values", "ascending")])
    chosen = counts["values"].take(best).combine_chunks()
    shares = {
        name: np.bincount(pc.index_in(values, chosen).drop_null(), minlength=len(chosen))
        / max(len(values), 1)
        for name, values in splits.items()
    }
    rows = [
        (text[:200], {split: float(by_value[index]) for split, by_value in shares.items()})
        for index, text in enumerate(spell(chosen.to_pylist()))
    ]
    return Bars(title, rows)


def _step_and_width(ordered: np.ndarray) -> tuple[float, float]:
    """Returns the median step between sorted values in 0..1, and the width of a bin.

    A bin is a whole number of steps wide. Otherwise evenly spaced values would look like a comb.
    """
    gaps = np.diff(ordered)
    gaps = gaps[gaps > 0]
    middle = (len(gaps) - 1) // 2
    step = max(np.partition(gaps, middle)[middle], 1e-6) if len(gaps) else 1
    return step, step * math.ceil((1 / step + 1) / _BINS - 1e-3)


def _outline(heights: np.ndarray) -> str:
    tops = (HEIGHT * (1 - heights)).round().astype(int).tolist()
    return f"M0 {HEIGHT}V{'h1V'.join(map(str, tops))}h1V{HEIGHT}"
