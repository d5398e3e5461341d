"""The config's `windows`. They slide over rows that have their split already.

A window belongs to the split that holds its whole horizon. Its past may reach back into an earlier
split, as a forecast's does, so no window holds a value from a later one.
"""

from collections import Counter
from collections.abc import Iterator

import apache_beam as beam
import numpy as np

from pipeline import arrays
from pipeline.arrays import Ints
from pipeline.config.grouping import Windows
from pipeline.errors import DataError
from pipeline.stages import nesting
from pipeline.stages.chunk import Chunk
from pipeline.stages.context import Context
from pipeline.stages.nesting import Runs
from pipeline.stages.tally import Tallied, Tally


def slide(runs: Runs, context: Context) -> Iterator[Chunk | Tallied]:
    options = context.plan.config.windows
    assert options
    _check_times(runs, options)
    targets = first_targets(runs.firsts, nesting.codes(runs.ledger["split"]), options)
    starts, stops = targets - options.length, targets + options.horizon
    covered = np.minimum(stops - starts, np.diff(stops, prepend=0)).sum()
    if spare := len(runs.ledger) - int(covered):
        warning = (
            "Rows that fall in no window count as filtered. See `windows.length` and `stride`."
        )
        yield beam.pvalue.TaggedOutput("tally", Tally(Counter(filtered=spare), warnings=[warning]))
    facts = {name: runs.ledger[name].take(targets) for name in ("split", "row")}
    yield from nesting.chunks_of(runs, starts, stops, facts, context)


def first_targets(series_starts: Ints, splits: Ints, options: Windows) -> Ints:
    """Returns the row at which each window's horizon begins."""
    bounds = arrays.runs(series_starts, splits)
    firsts = np.maximum(bounds[:-1], series_starts[bounds[:-1]] + options.length)
    counts = np.maximum((bounds[1:] - options.horizon - firsts) // options.stride + 1, 0)
    steps = arrays.positions_in_runs(arrays.bounds_of(counts))
    return np.repeat(firsts, counts) + steps * options.stride


def _check_times(runs: Runs, options: Windows) -> None:
    times = [nesting.codes(runs.ledger[f"order{index}"]) for index in range(len(options.order_by))]
    bounds = arrays.runs(runs.firsts, *times)
    if (repeated := np.diff(bounds) > 1).any():
        row = bounds[repeated.argmax()]
        raise DataError(
            f"{runs.lines(row, row + 1)} have the same time in one series. Name the series in"
            " `windows.series`, add a finer column to `order_by`, or set `dedupe`."
        )
