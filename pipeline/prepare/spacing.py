"""Finds out whether series are evenly spaced, and whether they have gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.config.shapes.runs import Runs
from transforms.columns import arrays, dates
from transforms.columns.arrays import Ints, Mask
from transforms.columns.dates import DAY, MICROSECONDS
from transforms.columns.raw_column import RawColumn
from transforms.columns.zones import SEVERAL, zone_named

_UNITS = {"d": DAY, "h": 3600, "m": 60, "s": 1}
_LEAST_STEPS, _TOLERANCE = 2, 1e-4


@dataclass(frozen=True)
class Spacing:
    """Counts of the intervals between the rows of series.

    Attributes:
        even: The intervals of one step, in the series whose intervals are all whole steps.
        gaps: The longer intervals of those series.
        steps: The first two of their steps, as a config spells them.
        example: The size, the step and a gap of the longest series that has a gap.
    """

    intervals: int = 0
    even: int = 0
    gaps: int = 0
    steps: tuple[float | str, ...] = ()
    example: tuple[int, float | str, str] = (0, "", "")

    @staticmethod
    def merge(parts: Sequence["Spacing"]) -> "Spacing":
        """Adds up counts."""
        return Spacing(
            sum(part.intervals for part in parts),
            sum(part.even for part in parts),
            sum(part.gaps for part in parts),
            tuple(sorted({step for part in parts for step in part.steps}, key=str)[:2]),
            max(
                [Spacing.example, *(part.example for part in parts)],
                key=lambda one: (one[0], one[2]),
            ),
        )

    @property
    def is_even_but_for_gaps(self) -> bool:
        """Whether most intervals are one step, and some are several."""
        return bool(self.gaps) and 2 * self.even >= self.intervals

    @property
    def only_step(self) -> float | str | None:
        """The step, if every interval of every series is that."""
        return self.steps[0] if len(self.steps) == 1 and self.even == self.intervals else None

    @classmethod
    def of(cls, runs: Runs, order: Sequence[tuple[RawColumn, pa.ChunkedArray]]) -> "Spacing":
        """Looks at each column of `order_by`, among the rows that agree in the columns before."""
        series = np.repeat(np.arange(len(runs.bounds) - 1), np.diff(runs.bounds))
        follows, parts = series[1:] == series[:-1], []
        for column, values in order:
            changes = np.diff(arrays.codes(values)) != 0
            rows = np.flatnonzero(follows & changes)
            if len(rows) and (column.type.is_time or column.type.is_number):
                parts.append(_of_column(runs, rows, series[rows], column, values.to_numpy()))
            else:
                parts.append(cls(intervals=len(rows)))
            follows &= ~changes
        return cls.merge(parts)


def _of_column(
    runs: Runs, rows: Ints, series: Ints, column: RawColumn, times: np.ndarray
) -> Spacing:
    """Measures the intervals after some rows on each clock. A series takes the clock that fits."""
    bounds, clocks = arrays.runs(series), _clocks(column, times)
    sizes, measured = np.diff(bounds), []
    for ticks, is_on_clock in clocks.values():
        intervals = np.where(is_on_clock[rows], np.diff(ticks)[rows], 0).astype(np.float64)
        steps = np.minimum.reduceat(intervals, bounds[:-1])
        counts = intervals / np.repeat(np.where(steps > 0, steps, np.inf), sizes)
        is_whole = (np.abs(counts - counts.round()) < _TOLERANCE) & (counts > 0)
        even = arrays.sums_in_runs(counts.round() == 1, bounds)
        is_regular = (arrays.sums_in_runs(~is_whole, bounds) == 0) & (even >= _LEAST_STEPS)
        measured.append((even * is_regular, steps, counts))
    best = np.argmax([even for even, *_ in measured], axis=0)
    parts = [Spacing(intervals=len(rows))]
    for number, (clock, (even, steps, counts)) in enumerate(zip(clocks, measured, strict=True)):
        chosen = np.flatnonzero((best == number) & (even > 0))
        spelt = {_spelt(step, clock) for step in np.unique(steps[chosen]).tolist()}
        gaps, example = (sizes - even)[chosen], Spacing.example
        if gaps.any():
            longest = chosen[np.argmax(sizes[chosen] * (gaps > 0))]
            row = rows[bounds[longest] + counts[bounds[longest] : bounds[longest + 1]].argmax()]
            example = (
                int(sizes[longest]),
                _spelt(steps[longest], clock),
                runs.describe(row, row + 1),
            )
        parts.append(Spacing(0, int(even[chosen].sum()), int(gaps.sum()), tuple(spelt), example))
    return Spacing.merge(parts)


def _clocks(column: RawColumn, times: np.ndarray) -> dict[str, tuple[np.ndarray, Mask]]:
    """Returns the times in each clock's ticks, and which intervals that clock can measure."""
    always = np.ones(len(times) - 1, bool)
    if not column.type.is_time:
        return {"number": (times, always)}
    zone = zone_named(None if column.zone == SEVERAL else column.zone)
    seconds = zone.parsed_local_times(times) // MICROSECONDS
    fields, is_last_day = dates.take_apart(seconds), dates.take_apart(seconds + DAY)["day"] == 1
    is_same_hour = np.diff(seconds) % DAY == 0
    is_same_day = (np.diff(fields["day"]) == 0) | is_last_day[1:] | is_last_day[:-1]
    return {
        "months": (fields["year"] * 12 + fields["month"], is_same_day & is_same_hour),
        "seconds": (times / MICROSECONDS, always),
        "local": (seconds, is_same_hour),
    }


def _spelt(step: float, clock: str) -> float | str:
    if clock == "number":
        return int(step) if step % 1 == 0 else float(f"{step:.6g}")
    if clock == "months":
        return f"{step:.0f}mo"
    whole = (
        f"{step // size:.0f}{unit}"
        for unit, size in _UNITS.items()
        if step % size == 0 and step < size * 10**6
    )
    return next(whole, "row")
