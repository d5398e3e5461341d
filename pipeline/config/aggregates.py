"""The aggregates that `history` can compute over each row's earlier rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from transforms.columns.arrays import Ints

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Frames:
    """Each row's window frame, as in SQL: the earlier rows from `starts` up to `stops`.

    Neither `starts` nor `stops` ever falls from one frame to the next.

    Attributes:
        now: The time of each frame's own row, in ticks.
        times: The time of each row that a frame may hold. `per_second` ticks make a second, or one
            unit of a time column that holds plain numbers.
    """

    starts: Ints
    stops: Ints
    now: np.ndarray
    times: np.ndarray
    per_second: int = 1

    @property
    def lengths(self) -> Ints:
        """How many rows each frame has."""
        return self.stops - self.starts


@dataclass(frozen=True)
class Aggregate:
    """One choice of `aggregate`.

    Attributes:
        compute: Returns a value for each frame, given the frames and all rows' numbers. A missing
            number is NaN.
        needs_numbers: Whether `of` must name a column of numbers. Otherwise it may name any column,
            and equal numbers stand for equal values.
        needs_column: Whether `of` must be given. Otherwise it only says which rows count.
        type: The type of the resulting column. `float` becomes `float64` if the numbers are
            float64.
    """

    compute: Callable[[Frames, Floats], np.ndarray]
    needs_numbers: bool = True
    needs_column: bool = True
    type: str = "float"


def _reduced(combine: np.ufunc, frames: Frames, numbers: Floats, empty: float) -> Floats:
    """Reduces each frame with `combine`, from blocks of 1, 2, 4, ... rows.

    A difference of running totals would let the rows outside a frame change the last bits of the
    frame's result.
    """
    positions, lengths = frames.starts.copy(), frames.lengths
    result = np.full(len(lengths), empty)
    blocks, size = numbers, 1
    while size <= lengths.max(initial=0):
        has_block = np.flatnonzero(lengths & size)
        result[has_block] = combine(result[has_block], blocks[positions[has_block]])
        positions[has_block] += size
        blocks, size = combine(blocks[:-size], blocks[size:]), size * 2
    return result


def _count(frames: Frames, numbers: Floats) -> Ints:
    before = np.concatenate([[0], np.cumsum(~np.isnan(numbers))])
    return before[frames.stops] - before[frames.starts]


def _count_distinct(frames: Frames, numbers: Floats) -> Ints:
    """A row counts in the frames that hold it, and not the last equal row before it.

    Those frames are consecutive, so each row adds 1 to one range of them.
    """
    rows = np.flatnonzero(~np.isnan(numbers))
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    is_repeat = np.diff(numbers[rows], prepend=np.nan) == 0
    equal_before = np.where(is_repeat, np.roll(rows, 1), -1)
    firsts = np.maximum(
        frames.stops.searchsorted(rows, "right"), frames.starts.searchsorted(equal_before, "right")
    )
    ends, size = np.maximum(frames.starts.searchsorted(rows, "right"), firsts), len(frames.now) + 1
    return np.cumsum(np.bincount(firsts, minlength=size) - np.bincount(ends, minlength=size))[:-1]


def _sum(frames: Frames, numbers: Floats) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        sums = _reduced(np.add, frames, np.where(np.isnan(numbers), 0, numbers), 0.0)
    return np.where(_count(frames, numbers) > 0, sums, np.nan)


def _mean(frames: Frames, numbers: Floats) -> Floats:
    return _sum(frames, numbers) / np.maximum(_count(frames, numbers), 1)


def _time_since(frames: Frames, numbers: Floats) -> Floats:
    rows = np.arange(len(numbers))
    latest_present = np.maximum.accumulate(np.where(np.isnan(numbers), -1, rows))
    latest = np.concatenate([[-1], latest_present])[frames.stops]
    elapsed = (frames.now - np.append(frames.times, 0)[latest]) / frames.per_second
    return np.where(latest >= frames.starts, elapsed, np.nan)


AGGREGATES = {
    "count": Aggregate(_count, needs_numbers=False, needs_column=False, type="int"),
    "count_distinct": Aggregate(_count_distinct, needs_numbers=False, type="int"),
    "sum": Aggregate(_sum),
    "mean": Aggregate(_mean),
    "min": Aggregate(lambda frames, numbers: _reduced(np.fmin, frames, numbers, np.nan)),
    "max": Aggregate(lambda frames, numbers: _reduced(np.fmax, frames, numbers, np.nan)),
    "time_since": Aggregate(_time_since, needs_numbers=False, needs_column=False),
}
