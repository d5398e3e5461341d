"""Gives each row the columns that are made of the earlier rows with its key.

This step runs after the split, and no row's history holds a row of a later split.
"""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.aggregates import AGGREGATES, Frames
from pipeline.config.history import History
from pipeline.plan.context import PrepareContext
from pipeline.plan.timelines import Timeline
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
from transforms.columns.arrays import Ints
from transforms.columns.dates import MICROSECONDS

_BYTES_AT_ONCE = 2**25


def compute_by_key(
    blobs: Iterable[Blob], context: PrepareContext, number: int
) -> Iterator[pa.Table]:
    """Yields the histories of one part's rows."""
    timeline = context.plan.timelines[number]
    events = Events.of(gathered(blobs).drop_columns("part"))
    splits = events.table["split"]
    split_names = context.plan.in_split_order(splits.unique().to_pylist())
    split_numbers = pc.index_in(splits, pa.array(split_names)).to_numpy()
    goes_back = np.flatnonzero(np.diff(split_numbers) < 0) + 1
    if np.isin(goes_back, events.bounds).all():  # No row comes after one of a later split.
        yield from _histories(events, np.arange(len(split_numbers)), timeline)
        return
    for split_number in range(len(split_names)):
        is_visible = split_numbers <= split_number
        split_rows = np.flatnonzero(split_numbers[is_visible] == split_number)
        yield from _histories(events.filtered(is_visible), split_rows, timeline)


def _histories(events: Events, wanted: Ints, timeline: Timeline) -> Iterator[pa.Table]:
    """Yields the histories of the `wanted` rows, as replies to their chunks."""
    values = unpacked(events.table["values"]).combine_chunks() if timeline.values else pa.table({})
    frames, aggregated = _frames(events, timeline), {}
    for name, history in timeline.histories.items():
        if history.aggregate:
            numbers = _numbers(history, values, timeline, len(events.table))
            result = AGGREGATES[history.aggregate].compute(frames.pop(name), numbers)
            aggregated[name] = pa.array(result)
    reply_bytes = np.full(len(events.table), 8 * len(timeline.histories))
    for name, frame in frames.items():
        bytes_before = arrays.bounds_of(bytes_of(arrays.flat(values[timeline.histories[name].of])))
        reply_bytes += bytes_before[frame.stops] - bytes_before[frame.starts]
    for rows in timelines.in_slices(events, wanted, reply_bytes, _BYTES_AT_ONCE):
        columns = {name: column.take(rows) for name, column in aggregated.items()}
        for name, frame in frames.items():
            items = arrays.flat(values[timeline.histories[name].of])
            columns[name] = ranges_of(items, frame.starts[rows], frame.stops[rows])
        yield events.replies(columns, rows)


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


def _frames(events: Events, timeline: Timeline) -> dict[str, Frames]:
    """Returns, for each history, the range of earlier rows that each row sees.

    A row's range stops before the first row with the same key and time.
    """
    times, rows_of_key = events.table["time"].to_numpy(), np.diff(events.bounds)
    key_numbers = np.repeat(np.arange(len(rows_of_key)), rows_of_key)
    instants = arrays.runs(key_numbers, times)
    stops = np.repeat(instants[:-1], np.diff(instants))
    per_second = MICROSECONDS if timeline.time.type.is_time else 1
    has_spans = any(history.within for history in timeline.histories.values())
    index = TimeIndex(key_numbers, times) if has_spans else None
    frames = {}
    for name, history in timeline.histories.items():
        starts = np.repeat(events.bounds[:-1], rows_of_key)
        if index and history.within:
            span = history.seconds * per_second if history.seconds else history.within
            starts = index.first_at(key_numbers, times - times.dtype.type(span))
        if history.last:
            starts = np.maximum(starts, stops - history.last)
        frames[name] = Frames(starts, stops, times, per_second)
    return frames


def _numbers(history: History, values: pa.Table, timeline: Timeline, rows: int) -> np.ndarray:
    """Returns the values to aggregate as float64, with NaN for a missing value.

    Text, and a history without a column, give 0: such a value only counts as present.
    """
    if not history.of:
        return np.zeros(rows)
    column = timeline.values[history.of]
    cleaned = column.cleaned(values[column.name])
    numbers = np.zeros(rows) if column.type.is_text else cleaned.to_numpy().astype(np.float64)
    return np.where(column.is_missing(cleaned), np.nan, numbers)
