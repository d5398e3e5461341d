"""Counts the rows of `past`, and drops them once they have fed the histories and the windows."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping

import apache_beam as beam
import pyarrow.compute as pc

from pipeline.config.splits.base import PAST
from pipeline.input.readers.base import Cells
from pipeline.messages.findings import Finding
from pipeline.plan.context import PrepareContext
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.row_counts import RowCounts, chunks_and_counts
from pipeline.prepare.splitting.overlap import count_shared
from pipeline.runtime import checked

UNLABELLED = "unlabelled"
"""A column of the row index in a job with a past: the hash of a row without its labels."""


def as_past(counts: RowCounts, cells: Cells) -> RowCounts:
    """Returns the counts of a block of the past, in which a filtered row is as any other."""
    table = cells.table
    return dataclasses.replace(
        counts,
        filtered=0,
        unmatched=Counter(),
        past=counts.filtered,
        past_read=counts.read,
        past_rejected=counts.rejected,
        past_columns={name for name in table.column_names if table[name].null_count < len(table)},
    )


class FindInputInPast(beam.PTransform):
    """Returns one `RowCounts`, with a stop if some of the input's rows are in the past too."""

    def __init__(self, context: PrepareContext, parts: beam.PCollection) -> None:
        super().__init__()
        self._context, self._parts = context, parts

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        also_in_past = count_shared(chunks, self._context, self._parts, UNLABELLED, PAST)
        return also_in_past | checked.Apply(on_overlap)


def on_overlap(also_in_past: Mapping[str, int]) -> RowCounts:
    """Returns a stop if the past has some of the input's rows, given their count in each split."""
    if not (count := sum(also_in_past.values())):
        return RowCounts()
    message = (
        f"{count:,} rows of the input are in `past` too, at most with other labels, so histories"
        " and windows would count them twice. Take them out of the past."
    )
    return RowCounts(findings=[Finding("rows_in_past", message, counts={"rows": count})])


class DropPast(beam.PTransform):
    """Returns the chunks of the other records, and the `RowCounts` of the past."""

    def __init__(self, context: PrepareContext) -> None:
        super().__init__()
        self._context = context

    @beam.typehints.no_annotations
    def expand(self, chunks: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        return chunks_and_counts(chunks | checked.FlatMap(without_past, self._context))


def without_past(chunk: Chunk, context: PrepareContext) -> Iterator[Chunk | RowCounts]:
    """Yields the count of a chunk's past rows, and the chunk of its other records if it has any."""
    index = chunk.read_index()
    is_past = pc.equal(index["split"], PAST)
    yield RowCounts(past=pc.sum(index["rows"].filter(is_past)).as_py() or 0)
    if not pc.any(is_past).as_py():
        yield chunk
    elif not pc.all(is_past).as_py():
        yield chunk.with_index(index.filter(pc.invert(is_past)), context.scratch)
