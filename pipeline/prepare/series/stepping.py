"""Numbers the steps of each series, and then marks its gaps or fills them."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pipeline.config.shapes.runs import Runs, order_in
from pipeline.errors import DataError
from pipeline.plan.context import PrepareContext
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.series import filling
from pipeline.prepare.spacing import Spacing
from pipeline.prepare.splitting.boundaries import Boundaries
from transforms.columns import arrays
from transforms.columns.arrays import Ints
from transforms.columns.raw_column import RawColumn
from transforms.lazy import tf


def on_steps(
    runs: Runs, context: PrepareContext, boundaries: Boundaries | None
) -> Iterator[Runs | RowCounts]:
    """Yields the series, a few at a time if filling makes them grow."""
    plan, steps = context.plan, context.plan.steps
    assert steps
    _check_times(runs)
    if steps.looks_for_gaps:
        yield RowCounts(spacing=Spacing.of(runs, list(_order_of(runs, plan))))
    if steps.labels:  # Only the rows after a series' last label can be its horizon.
        is_labelled = ~steps.lacks_labels(runs.values)
        labelled_before = arrays.bounds_of(is_labelled)
        labelled_in_run = np.repeat(labelled_before[runs.bounds[1:]], np.diff(runs.bounds))
        is_hole = ~is_labelled & (labelled_before[:-1] < labelled_in_run)
        past = int((is_hole & runs.is_past).sum())
        yield RowCounts(past=past, filtered=int(is_hole.sum()) - past)
        runs = runs.taken(np.flatnonzero(~is_hole))

    absent = _absent_after(runs, plan) if steps.step else np.zeros(len(runs.index), np.int64)
    added = absent.copy() if steps.fill is not None else np.zeros_like(absent)
    added[runs.bounds[1:] - 1] = steps.added_steps
    if steps.fill is None and not steps.added_steps:
        is_ahead = steps.lacks_labels(runs.values) if steps.labels else None
        yield dataclasses.replace(runs, gaps=np.flatnonzero(absent) + 1, is_unlabelled=is_ahead)
        return
    run_bytes = filling.checked_bytes(runs, added)
    slices = runs.bounds[arrays.runs(np.cumsum(run_bytes) // context.sizes.bucket_bytes)]
    for start, stop in itertools.pairwise(slices):
        some, counts = runs.taken(np.arange(start, stop)), added[start:stop]
        filled, offsets = filling.filled(some, counts, plan, boundaries)
        is_unlabelled = (offsets > 0) & (not steps.fills_labels)
        if steps.labels:
            is_unlabelled = np.repeat(steps.lacks_labels(some.values), 1 + counts)
            is_unlabelled[
                arrays.spans(
                    filled.bounds[1:] - steps.added_steps,
                    np.full(len(some.bounds) - 1, steps.added_steps),
                )
            ] = True
        gaps = arrays.bounds_of(1 + counts)[1:][absent[start:stop] > counts]
        yield dataclasses.replace(filled, gaps=gaps, is_unlabelled=is_unlabelled)


def _order_of(runs: Runs, plan: PreparePlan) -> Iterator[tuple[RawColumn, pa.ChunkedArray]]:
    keys = iter(order_in(runs.keys).values())
    for column in (plan.columns[name] for name in plan.shape.order_columns):
        yield column, next(keys)
        if column.type.is_time:
            next(keys)  # Its nanoseconds.


def _check_times(runs: Runs) -> None:
    times = [arrays.codes(values) for values in order_in(runs.keys).values()]
    bounds = arrays.runs(runs.firsts, *times)
    repeated = np.diff(bounds) > 1
    if repeated.any():
        row = bounds[repeated.argmax()]
        raise DataError(
            f"{runs.describe(row, row + 1)} have the same time in one series. Name the series"
            " in `windows.series`, add a finer column to `order_by`, or set `dedupe`."
        )


def _absent_after(runs: Runs, plan: PreparePlan) -> Ints:
    """Returns how many steps are absent after each row, or raises if a row is on no step."""
    assert plan.steps and plan.steps.step
    times = runs.keys["order0"].to_numpy()
    counts, is_whole = plan.steps.step.between(tf.constant(times[:-1]), tf.constant(times[1:]))
    follows = runs.firsts[1:] == runs.firsts[:-1]
    is_off = follows & ~(is_whole.numpy() & (counts.numpy() > 0))
    if is_off.any():
        row = int(is_off.argmax())
        raise DataError(
            f"{runs.describe(row, row + 1)} are not a whole number of steps apart. Correct"
            " `windows.every`, or the `zone` of their column."
        )
    return np.append(np.where(follows, counts.numpy() - 1, 0), 0)
