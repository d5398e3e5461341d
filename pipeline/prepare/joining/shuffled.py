"""Joins a table that is too large for every worker to hold.

Each block of cells waits in scratch, while the keys that it wants meet the side table's rows in an
exchange. The matching rows come back, and serve as a small side table for that block.
"""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input.readers.base import Cells
from pipeline.plan.context import PrepareContext
from pipeline.prepare import keys
from pipeline.prepare.by_key import ByKey, KeyedRows, parts_for_bytes
from pipeline.prepare.chunk import packed, unpacked
from pipeline.prepare.joining import matching, side_rows
from pipeline.prepare.joining.side_rows import FILE, KEY, LINE, TIME
from pipeline.rows import hashing
from pipeline.runtime import checked
from pipeline.runtime.exchange import gathered, with_parts
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays

_NO_BLOCK = -1


@dataclass(frozen=True)
class WaitingCells:
    """A block of cells in a scratch file. Blocks that share a `number` share their replies."""

    number: int
    pickled: Blob

    def read(self) -> Cells:
        """Returns the cells."""
        cells: Cells = pickle.loads(self.pickled.read())
        return cells


class ShuffledJoin(beam.PTransform):
    """Takes the input's cells and the side table's parsed rows, and returns the joined cells."""

    def __init__(self, context: PrepareContext, number: int) -> None:
        super().__init__()
        self._context, self._number = context, number

    @beam.typehints.no_annotations
    def expand(self, inputs: tuple[beam.PCollection, beam.PCollection]) -> beam.PCollection:
        (cells, side), context, args = inputs, self._context, (self._context, self._number)
        parts = parts_for_bytes(context)
        offers, steps = side | checked.Map(offer, *args), (ask, compute_by_key, apply_replies)
        waiting = cells | checked.Map(set_aside, context)
        return waiting | ByKey(context, parts, *steps, args=args, others=offers)


def set_aside(cells: Cells, context: PrepareContext) -> WaitingCells:
    """Stores a block of cells in scratch, under a number that stays the same on a retry."""
    number = hashing.of_place(cells.source.number, cells.lines[0] if len(cells.lines) else 0)
    return WaitingCells(number, context.scratch.put_bytes(pickle.dumps(cells)))


def ask(waiting: WaitingCells, context: PrepareContext, number: int) -> KeyedRows:
    """Returns the distinct keys and times that a block needs to look up."""
    wanted = matching.wanted_by(waiting.read(), context.plan, number)
    wanted = wanted.filter(pc.field(KEY) != "").group_by([KEY, TIME], use_threads=False)
    return _to_send(wanted.aggregate([]), waiting.number, context, number)


def offer(rows: pa.Table, context: PrepareContext, number: int) -> KeyedRows:
    """Returns rows of the side table in the schema of the exchange."""
    return _to_send(rows, _NO_BLOCK, context, number)


def compute_by_key(
    blobs: Iterable[Blob], context: PrepareContext, number: int
) -> Iterator[pa.Table]:
    """Replies to each block with the side table's rows that match its keys."""
    table, side_table = gathered(blobs), context.plan.side_tables[number]
    is_offer = pc.field("block") == _NO_BLOCK
    offers, asked = table.filter(is_offer), table.filter(~is_offer)
    rows = unpacked(pc.list_flatten(offers["row"]))
    rows = rows.add_column(0, TIME, offers[TIME]).add_column(0, KEY, offers[KEY])
    side = side_rows.searchable([rows], side_table)
    matched = matching.SideIndex(side, side_table).matches(asked)
    pairs = pa.table({"row": matched, "block": asked["block"]}).filter(matched != matching.NO_MATCH)
    pairs = pairs.group_by(["block", "row"], use_threads=False).aggregate([])
    yield with_parts(side.take(pairs["row"]), pairs["block"].to_numpy())


def apply_replies(
    waiting: WaitingCells, replies: pa.Table | None, context: PrepareContext, number: int
) -> Iterator[Cells]:
    """Joins a block with the side table's rows that it has asked for."""
    plan, table = context.plan, context.plan.side_tables[number]
    side = pa.concat_tables([side_rows.no_match(table), *([] if replies is None else [replies])])
    side = side.sort_by([(KEY, "ascending"), (TIME, "ascending")])
    index = matching.SideIndex(side, table)
    return matching.joined(waiting.read(), index, plan, number, context.sizes.bucket_bytes)


def _to_send(rows: pa.Table, block: int, context: PrepareContext, number: int) -> KeyedRows:
    """Puts a block's keys, or a side table's rows, into the one schema that the exchange takes.

    The other columns of a side row travel as a list of one struct. For a block's key, that list is
    empty.
    """
    if block == _NO_BLOCK:
        payload = rows.drop_columns([KEY, TIME])
        payload = payload.set_column(0, FILE, arrays.plain(payload[FILE]))
        bounds = np.arange(len(rows) + 1)
    else:
        payload = side_rows.no_match(context.plan.side_tables[number]).drop_columns([KEY, TIME])[:0]
        payload = payload.add_column(0, LINE, pa.array([], pa.int64()))
        payload = payload.add_column(0, FILE, pa.array([], pa.string()))
        bounds = np.zeros(len(rows) + 1, np.int64)
    columns = {
        KEY: rows[KEY],
        TIME: rows[TIME],
        "block": pa.repeat(block, len(rows)),
        "row": arrays.listed(packed(payload), bounds),
    }
    return pa.table(columns), keys.hashes_of(rows[KEY])
