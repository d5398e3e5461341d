"""Finds the row of a side table that matches each row of the input."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import durations
from pipeline.input.readers.base import Cells
from pipeline.plan.joins import SideTable
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare import keys
from pipeline.prepare.chunk import bytes_of
from pipeline.prepare.joining.side_rows import KEY, TIME
from pipeline.prepare.reading.validate import parse_column
from transforms.columns import arrays, distinct
from transforms.columns.arrays import Ints
from transforms.columns.raw_column import inputs_for
from transforms.sql.evaluating import table_with_derived

NO_MATCH = 0
"""The position of the row of missing values in a table from `side_rows.searchable`."""


def wanted_by(cells: Cells, plan: PreparePlan, number: int) -> pa.Table:
    """Returns the `KEY` and `TIME` to look up for each row. The key is "" if either is missing."""
    input_side = plan.side_tables[number].ours
    names = [column.name for column in inputs_for(input_side.columns)]
    parsed = {
        name: parse_column(cells, name, plan).values for name in names if name in plan.spellings
    }
    raw = table_with_derived(pa.table({**parsed, **cells.joined}), input_side.columns)
    texts, time = keys.key_texts(input_side.key, raw), input_side.time
    if not time:
        return pa.table({KEY: texts, TIME: np.zeros(len(texts), np.int64)})
    times = arrays.flat(raw[time.name])
    return pa.table({KEY: pc.if_else(time.is_missing(times), "", texts), TIME: times})


class SideIndex:
    """An index over a sorted side table.

    The time of a search grows with the number of wanted keys, not with the size of the table.
    """

    def __init__(self, table: pa.Table, side_table: SideTable) -> None:
        join, time = side_table.join, side_table.ours.time
        self.table, self._within, self._zone = table, join.within, time.zone if time else None
        self._keys = distinct.Index.of(arrays.flat(table[KEY]))
        self._key_numbers = self._keys.numbers
        self._starts = table[TIME].to_numpy()
        self._times = keys.TimeIndex(self._key_numbers, self._starts) if join.as_of else None
        self.row_bytes = np.zeros(len(table), np.int64)
        for column in table.drop_columns([KEY, TIME]).columns:
            self.row_bytes += bytes_of(arrays.flat(column))

    def matches(self, wanted: pa.Table) -> Ints:
        """Returns the table's row for each wanted key and time."""
        found = self._keys.numbers_of(arrays.flat(wanted[KEY]))
        key_numbers = np.maximum(found, NO_MATCH, dtype=np.int64)
        if not self._times:
            return key_numbers
        times = wanted[TIME].to_numpy()
        latest = np.maximum(self._times.first_after(key_numbers, times) - 1, NO_MATCH)
        is_match = self._key_numbers[latest] == key_numbers
        if self._within:
            is_match &= self._starts[latest] >= durations.earlier(times, self._within, self._zone)
        return np.where(is_match, latest, NO_MATCH)


def joined(
    cells: Cells, side: SideIndex, plan: PreparePlan, number: int, size: int
) -> Iterator[Cells]:
    """Yields the cells with the columns of one more side table.

    The cells come in slices, each of which gains about `size` bytes at most.
    """
    matched = side.matches(wanted_by(cells, plan, number))
    bounds = arrays.runs(np.cumsum(side.row_bytes[matched]) // size) if len(matched) else [0, 0]
    for start, stop in itertools.pairwise(bounds):
        cell_slice, side_row_numbers = cells.slice(start, stop), matched[start:stop]
        taken = side.table.drop_columns([KEY, TIME]).take(side_row_numbers)
        added = {name: arrays.flat(taken[name]) for name in taken.column_names}
        yield dataclasses.replace(
            cell_slice,
            joined={**cell_slice.joined, **added},
            unmatched=(*cell_slice.unmatched, side_row_numbers == NO_MATCH),
        )
