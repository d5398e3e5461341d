"""Brings the answers from an exchange back to the elements whose rows were sent into it."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa

from pipeline.context import Context
from pipeline.prepare.chunk import Chunk
from pipeline.runtime import exactly_once as once
from pipeline.runtime.exchange import gathered
from pipeline.runtime.scratch import Blob


class WithReplies(beam.PTransform):
    """Takes elements that have a `number`, and tables whose `part` is such a number.

    It calls `function(joined, context, *args)` for each number, with its elements and blobs.
    """

    def __init__(self, function: once.Step, context: Context, *args: Any) -> None:
        super().__init__()
        self._function, self._context, self._args = function, context, args

    @beam.typehints.no_annotations
    def expand(self, inputs: tuple[beam.PCollection, beam.PCollection]) -> beam.PCollection:
        elements, tables = inputs
        replies = tables | self._context.exchange.ForEachPart(_by_part)
        pairs = (elements | once.Map(_by_number), replies) | once.Flatten()
        return pairs | once.ForEachKey(self._function, self._context, *self._args)


def chunk_and_replies(joined: Iterable[Chunk | Blob]) -> tuple[Chunk, pa.Table | None]:
    """Takes apart what `WithReplies` has joined."""
    joined = list(joined)
    chunks = [one for one in joined if isinstance(one, Chunk)]
    if len(chunks) != 1:
        raise once.lost("a chunk of rows")
    blobs = [one for one in joined if isinstance(one, Blob)]
    return chunks[0], gathered(blobs) if blobs else None


def _by_number(element: Any) -> tuple[int, Any]:
    return element.number, element


def _by_part(blobs: Iterable[Blob]) -> Iterator[tuple[int, Blob]]:
    return ((blob.table()["part"][0].as_py(), blob) for blob in blobs)
