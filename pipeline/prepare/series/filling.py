"""Adds the absent steps to series."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.shapes.runs import Runs
from pipeline.config.shapes.windows import FILLED
from pipeline.errors import DataError
from pipeline.input import parsing
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare.splitting.boundaries import RANKS, Boundaries
from pipeline.rows import hashing, row_index
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask
from transforms.lazy import tf

MAX_GROWTH, ALWAYS_ALLOWED_STEPS, MAX_SERIES_BYTES = 100, 1000, 2**30


def checked_bytes(runs: Runs, added: Ints) -> Ints:
    """Returns each series' size with some steps added after each row, or raises past a limit."""
    rows = np.diff(runs.bounds)
    sizes = np.add.reduceat((1.0 + added) * runs.index["size"].to_numpy(), runs.bounds[:-1])
    steps = rows + arrays.sums_in_runs(added, runs.bounds)
    is_too_long = steps > np.maximum(MAX_GROWTH * rows, ALWAYS_ALLOWED_STEPS)
    for run in np.flatnonzero(is_too_long | (sizes > MAX_SERIES_BYTES)):
        start, stop = runs.bounds[run : run + 2]
        row = start + added[start:stop].argmax()
        raise DataError(
            f"{runs.describe(row, min(row + 1, stop - 1))} are {added[row] + 1:,} steps apart, and"
            f" `windows.fill` would make {steps[run]:,} steps of {rows[run]:,} rows. The limits are"
            f" {MAX_GROWTH} for each row, and 1 GiB. Check `every` and those times."
        )
    return sizes.astype(np.int64)


def filled(
    runs: Runs, added: Ints, plan: PreparePlan, boundaries: Boundaries | None
) -> tuple[Runs, Ints]:
    """Returns the series with steps added after each row, and each step's distance from its row."""
    assert plan.steps and plan.steps.step
    offsets = arrays.positions_in_runs(arrays.bounds_of(1 + added))
    sources, is_filled = np.repeat(np.arange(len(added)), 1 + added), offsets > 0
    repeated = runs.taken(sources)
    times = repeated.keys["order0"].to_numpy()
    later = plan.steps.step.after(tf.constant(times), tf.constant(offsets)).numpy()
    times = pa.array(np.where(is_filled, later, times))

    columns = dict(zip(repeated.values.column_names, repeated.values.columns, strict=True))
    if (time_name := plan.shape.order_columns[0]) in columns:
        columns[time_name] = times
    for name, value in (plan.steps.fill or {}).items():
        if name in columns:
            missing = parsing.parse(pa.nulls(1), plan.spelling_of(name)).values
            constant = missing if value is None else plan.values(name, [value])
            columns[name] = pc.if_else(is_filled, arrays.plain(constant)[0], columns[name])
    columns[FILLED] = is_filled.astype(np.int64)

    index = row_index.without_classes(repeated.index, pa.array(is_filled))
    hashes = index["id0"].to_numpy()
    last_rows = np.repeat(runs.bounds[1:] - 1, np.diff(runs.bounds))[sources]
    next_splits = runs.index["split"].take(np.minimum(sources + is_filled, last_rows))
    changes = {
        "rows": (~is_filled).astype(np.int32),
        "id0": np.where(is_filled, hashing.draw(hashes, 0, hashing.PIECE_SALT, offsets), hashes),
        "split": _splits(arrays.flat(next_splits), times, is_filled, plan, boundaries),
    }
    for name, column in changes.items():
        index = row_index.replaced(index, name, column)
    return Runs(pa.table(columns), index, repeated.keys, repeated.bounds), offsets


def _splits(
    of_next_row: pa.Array,
    times: pa.Array,
    is_filled: Mask,
    plan: PreparePlan,
    boundaries: Boundaries | None,
) -> pa.Array:
    """A filled step has the split of its time if time decides, and else that of the next row."""
    if not (boundaries and plan.split.is_chronological and plan.split_column):
        return of_next_row
    ranks = plan.split.place(times, plan.split_column)["rank"]
    by_time = boundaries.splits_of(
        pa.table([pa.repeat("", len(ranks)), ranks, is_filled * 1], RANKS)
    )
    is_divided = arrays.mask(pc.is_in(of_next_row, pa.array(boundaries.names)))
    return pc.if_else(is_filled & is_divided, by_time, of_next_row)
