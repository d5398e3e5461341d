"""Drops the rows of `past`, once they have fed the histories and the windows."""

from collections.abc import Iterator

import apache_beam as beam
import pyarrow.compute as pc

from pipeline.config.splits.base import PAST
from pipeline.plan.context import PrepareContext
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.row_counts import RowCounts, chunks_and_counts
from pipeline.runtime import checked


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
