"""Finds the row of a side table that each row of the input takes."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.formats.readers.base import Cells
from pipeline.planning.plan import Plan
from pipeline.prepare import keys
from pipeline.prepare.joining.side_rows import KEY, TIME
from pipeline.prepare.reading.validate import parse_column
from transforms import arrays
from transforms.arrays import Ints
from transforms.column_types.raw_column import inputs_for
from transforms.sql.evaluating import table_with_derived

NO_MATCH = 0
"""Where a searchable table has its row of missing values."""


def wanted_by(cells: Cells, plan: Plan, number: int) -> pa.Table:
    """Returns each row's `KEY` and `TIME`. The key is "" if either is missing."""
    ours = plan.side_tables[number].ours
    names = [column.name for column in inputs_for(ours.columns)]
    own = {name: parse_column(cells, name, plan).values for name in names if name in plan.spellings}
    raw = table_with_derived(pa.table({**own, **cells.joined}), ours.columns)
    texts, time = keys.key_texts(ours.key, raw), ours.time
    if not time:
        return pa.table({KEY: texts, TIME: np.zeros(len(texts), np.int64)})
    times = arrays.flat(raw[time.name])
    return pa.table({KEY: pc.if_else(time.is_missing(times), "", texts), TIME: times})


def matches(wanted: pa.Table, side: pa.Table, *, as_of: bool) -> Ints:
    """Returns where a searchable table has the row for each wanted key and time."""
    if not as_of:
        return pc.index_in(wanted[KEY], arrays.flat(side[KEY])).fill_null(NO_MATCH).to_numpy()
    encoded = arrays.flat(side[KEY]).dictionary_encode()
    side_keys = encoded.indices.to_numpy()
    own_keys = pc.index_in(wanted[KEY], encoded.dictionary).fill_null(NO_MATCH).to_numpy()
    index = keys.TimeIndex(side_keys, side[TIME].to_numpy())
    latest = np.maximum(index.first_after(own_keys, wanted[TIME].to_numpy()) - 1, NO_MATCH)
    return np.where(side_keys[latest] == own_keys, latest, NO_MATCH)


def joined(cells: Cells, side: pa.Table, plan: Plan, number: int) -> Cells:
    """Returns the cells with one more join, given all rows of its table that they may take."""
    join = plan.side_tables[number].join
    wanted = wanted_by(cells, plan, number)
    # To hash the block's keys is much quicker than to hash the whole table's for every block.
    wanted_keys = pa.concat_arrays([pa.array([""]), wanted[KEY].unique()])
    side = side.filter(pc.is_in(side[KEY], wanted_keys))
    rows = matches(wanted, side, as_of=bool(join.as_of))
    taken = side.drop_columns([KEY, TIME]).take(rows)
    added = {name: arrays.flat(taken[name]) for name in taken.column_names}
    return dataclasses.replace(
        cells, joined={**cells.joined, **added}, unmatched=(*cells.unmatched, rows == NO_MATCH)
    )
