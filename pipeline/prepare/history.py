"""Gives each row the columns that are made of the earlier rows with its key.

This step runs after the split, and no row's history holds a row of a later split.
"""

import dataclasses
import functools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import durations
from pipeline.config.aggregates import AGGREGATES, Frames
from pipeline.config.history import History
from pipeline.plan.context import PrepareContext
from pipeline.plan.timelines import Timeline, fresh_column
from pipeline.prepare import timelines
from pipeline.prepare.chunk import Chunk, bytes_of, unpacked
from pipeline.prepare.keys import TimeIndex
from pipeline.prepare.taking import ranges_of, taken
from pipeline.prepare.timelines import Events
from pipeline.rows import row_index
from pipeline.runtime import checked
from pipeline.runtime.exchange import gathered
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask
from transforms.columns.dates import MICROSECONDS

_BYTES_AT_ONCE = 2**25


def compute_by_key(
    blobs: Iterable[Blob], context: PrepareContext, number: int
) -> Iterator[pa.Table]:
    """Yields the histories of one part's rows."""
    timeline = context.plan.timelines[number]
    events = Events.of(gathered(blobs).drop_columns("part"))
    if timeline.table:
        is_own = events.table["chunk"].to_numpy() != timelines.NO_CHUNK
        yield from _histories(events, np.flatnonzero(is_own), ~is_own, timeline)
        return
    splits = events.table["split"]
    split_names = context.plan.in_split_order(splits.unique().to_pylist())
    split_numbers = pc.index_in(splits, pa.array(split_names)).to_numpy()
    goes_back = np.flatnonzero(np.diff(split_numbers) < 0) + 1
    if np.isin(goes_back, events.bounds).all():  # No row comes after one of a later split.
        yield from _histories(events, np.arange(len(splits)), np.ones(len(splits), bool), timeline)
        return
    for number in range(len(split_names)):
        split_rows = np.flatnonzero(split_numbers == number)
        yield from _histories(events, split_rows, split_numbers <= number, timeline)


def _histories(
    events: Events, wanted: Ints, is_visible: Mask, timeline: Timeline
) -> Iterator[pa.Table]:
    """Yields histories of the visible rows for the `wanted` rows, as replies to their chunks."""
    values = unpacked(events.table["values"]).combine_chunks() if timeline.values else pa.table({})
    values = values.filter(is_visible) if timeline.values and not is_visible.all() else values
    frames, numbers = _frames(events, wanted, is_visible, timeline), {}
    for name, history in timeline.histories.items():
        frame = frames[name]
        if history.aggregate:
            inputs = _numbers(history, values, timeline, len(frame.times))
            numbers[name] = AGGREGATES[history.aggregate].compute(frames.pop(name), inputs)
        else:
            held_before = np.concatenate([[0], frame.stops])[:-1]
            numbers[fresh_column(name)] = frame.stops - np.maximum(frame.starts, held_before)
    items = {name: arrays.flat(values[timeline.histories[name].of]) for name in frames}
    reply_bytes = np.full(len(wanted), 8 * len(timeline.histories))
    for name, frame in frames.items():
        bytes_before = arrays.bounds_of(bytes_of(items[name]))
        reply_bytes += bytes_before[frame.stops] - bytes_before[frame.starts]
    for places in timelines.in_slices(events, wanted, reply_bytes, _BYTES_AT_ONCE):
        columns = {name: pa.array(column[places]) for name, column in numbers.items()}
        for name, frame in frames.items():
            columns[name] = ranges_of(items[name], frame.starts[places], frame.stops[places])
        yield events.replies(columns, wanted[places])


def apply_replies(
    chunk: Chunk, replies: pa.Table | None, context: PrepareContext, number: int
) -> Iterator[Chunk]:
    """Adds the histories to a chunk's values, and their bytes to its rows' sizes."""
    index, values = chunk.read_index(), chunk.values.table()
    if replies is None or len(replies) != len(index):
        raise checked.lost("the history of some rows")
    # The values still hold the duplicates that were dropped from the index. They get reply 0.
    reply_of = np.zeros(len(chunk.events[0].table()), np.int64)
    reply_of[replies["position"].to_numpy()] = np.arange(len(replies))
    added = unpacked(replies["values"])
    columns = dict(zip(values.column_names, values.columns, strict=True))
    sizes, positions = index["size"].to_numpy(), index["position"].to_numpy()
    for name in added.column_names:
        columns[name] = taken(added[name], reply_of)
        sizes = sizes + bytes_of(columns[name])[positions]
    chunk = dataclasses.replace(chunk, values=context.scratch.put(pa.table(columns)))
    yield chunk.with_index(row_index.replaced(index, "size", sizes), context.scratch)


def _frames(
    events: Events, wanted: Ints, is_visible: Mask, timeline: Timeline
) -> dict[str, Frames]:
    """Returns, for each history, the range of the visible rows that each wanted row sees.

    Without a delay, a row's range stops before the first row with the same key and time.
    """
    times, rows_of_key = events.table["time"].to_numpy(), np.diff(events.bounds)
    key_numbers = np.repeat(np.arange(len(rows_of_key)), rows_of_key)
    instants, visible_before = arrays.runs(key_numbers, times), arrays.bounds_of(is_visible)
    at_instant = np.repeat(instants[:-1], np.diff(instants))[wanted]
    keys, now, visible_times = key_numbers[wanted], times[wanted], times[is_visible]
    index = functools.cache(lambda: TimeIndex(key_numbers, times))

    @functools.cache
    def first_within(*spans: float | str | None) -> Ints:
        if not any(map(durations.ticks_in, spans)):
            return visible_before[at_instant]
        limits = now
        for span in spans:
            limits = durations.earlier(limits, span, timeline.time.zone)
        # Frames must not move back, as they would where the clock repeats an hour.
        return visible_before[np.maximum.accumulate(index().first_at(keys, limits))]

    per_second, frames = MICROSECONDS if timeline.time.type.is_time else 1, {}
    for name, history in timeline.histories.items():
        stops, starts = first_within(history.delay), visible_before[events.bounds[keys]]
        if history.within:
            starts = first_within(history.delay, history.within)
        if history.last:
            starts = np.maximum(starts, stops - history.last)
        frames[name] = Frames(starts, stops, now, visible_times, per_second)
    return frames


def _numbers(history: History, values: pa.Table, timeline: Timeline, rows: int) -> np.ndarray:
    """Returns the values to aggregate as float64, with NaN for a missing value."""
    if not (history.of and history.aggregate):
        return np.zeros(rows)
    column = timeline.values[history.of]
    cleaned = column.cleaned(values[column.name])
    needs_numbers = AGGREGATES[history.aggregate].needs_numbers
    numbers = cleaned.to_numpy() if needs_numbers else arrays.codes(cleaned)
    return np.where(column.is_missing(cleaned), np.nan, numbers.astype(np.float64))
