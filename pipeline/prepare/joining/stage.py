"""Reads each side table, and joins it as a side input if it is small, or else by a shuffle."""

from collections.abc import Iterator, Sequence

import apache_beam as beam
import pyarrow as pa

from pipeline.input import readers
from pipeline.input.readers.base import Cells
from pipeline.input.sources import Source
from pipeline.plan.context import PrepareContext
from pipeline.prepare.joining import matching, side_rows
from pipeline.prepare.joining.matching import SideIndex
from pipeline.prepare.joining.shuffled import ShuffledJoin
from pipeline.prepare.reading.read import Read
from pipeline.runtime import checked
from pipeline.runtime.scratch import Blob

SideSources = Sequence[Sequence[Source]]
"""The files of each side table. Those of the joins come first."""


class JoinTables(beam.PTransform):
    """Returns the joined cells, and the whole table of each join that serving looks up."""

    def __init__(self, context: PrepareContext, sources: SideSources) -> None:
        super().__init__()
        self._context, self._sources = context, sources

    @beam.typehints.no_annotations
    def expand(self, cells: beam.PCollection) -> tuple[beam.PCollection, list[beam.PCollection]]:
        context, lookups = self._context, []
        tables = zip(context.plan.side_tables, self._sources, strict=False)
        for number, (table, sources) in enumerate(tables):
            reader = readers.reader_for(table.join, table.spellings)
            read = Read(context, table.join, reader, sources)
            side_cells = cells.pipeline | f"Read {number}" >> read
            rows = side_cells | f"Parse {number}" >> checked.Map(side_rows.parse, table)
            if not is_side_input(context, number, sources):
                cells = (cells, rows) | f"Join {number}" >> ShuffledJoin(context, number)
                continue
            full_table = rows | f"Collect {number}" >> _Collect(context, number)
            cells |= f"Join {number}" >> checked.FlatMap(
                join_side_input, context, number, full_table, {}
            )
            lookups += [full_table] if table.join.serving == "lookup" else []
        return cells, lookups


class _Collect(beam.PTransform):
    def __init__(self, context: PrepareContext, number: int) -> None:
        super().__init__()
        self._context, self._number = context, number

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        blobs = rows | checked.Map(store, self._context) | checked.ToList()
        return blobs | checked.Apply(whole_table, self._context, self._number)


def is_side_input(context: PrepareContext, number: int, sources: Sequence[Source]) -> bool:
    """Whether every worker is to hold a join's whole table.

    A table that serving looks up always qualifies, since every model server must hold it too.
    """
    join = context.plan.side_tables[number].join
    is_small = readers.expanded_bytes(join, sources) <= context.sizes.side_input_bytes
    return is_small or join.serving == "lookup"


def store(rows: pa.Table, context: PrepareContext) -> Blob:
    """Keeps some rows in scratch, so that the runner need not carry them."""
    return context.scratch.put(rows)


def whole_table(pieces: Sequence[Blob], context: PrepareContext, number: int) -> Blob:
    """Returns all rows of a side table, ready to be searched."""
    table = context.plan.side_tables[number]
    return context.scratch.put(side_rows.searchable((blob.table() for blob in pieces), table))


def join_side_input(
    cells: Cells, context: PrepareContext, number: int, side: Blob, opened: dict[Blob, SideIndex]
) -> Iterator[Cells]:
    """Joins a block of cells with a whole side table.

    A worker caches the table's index in `opened` for its next block.
    """
    if side not in opened:
        opened[side] = SideIndex(side.table(), context.plan.side_tables[number])
    return matching.joined(cells, opened[side], context.plan, number, context.sizes.bucket_bytes)
