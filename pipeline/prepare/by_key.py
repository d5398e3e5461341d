"""The exchange by key: rows with the same key meet on a worker, which replies to their chunks."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa

from pipeline.plan.context import PrepareContext
from pipeline.prepare.row_counts import RowCounts
from pipeline.rows import hashing
from pipeline.rows.hashing import Hashes
from pipeline.runtime import checked
from pipeline.runtime.exchange import gathered, with_parts
from pipeline.runtime.scratch import Blob

_BYTES_PER_ROW = 72
"""The rough size of a few columns of the row index, for one row."""

KeyedRows = tuple[pa.Table, Hashes]
"""Rows to send, and a hash of each row's key."""


class ByKey(beam.PTransform):
    """Brings the rows of each key to one worker, and that worker's replies back to their chunks.

    Every function also gets `args`, after its own arguments.

    Args:
        parts: The number of parts to divide the keys into, or a PCollection of that number.
        send: Returns the `KeyedRows` of an element, such as a chunk.
        compute: Takes the blobs of one part, and yields results. Replies are tables whose column
            `part` holds the `number` of the element that each row goes back to.
        apply_replies: Takes an element and its replies, or None if it has none, and yields the
            transform's results. If it is left out, the transform yields the results of `compute`.
        others: Further `KeyedRows`, which belong to no element.
    """

    def __init__(
        self,
        context: PrepareContext,
        parts: beam.PCollection | int,
        send: Callable[..., KeyedRows],
        compute: checked.Step,
        apply_replies: checked.Step | None = None,
        *,
        args: tuple[Any, ...] = (),
        others: beam.PCollection | None = None,
    ) -> None:
        super().__init__()
        self._exchange, self._parts = context.exchange, parts
        self._args, self._others = args, others
        self._send, self._compute, self._apply_replies = send, compute, apply_replies

    @beam.typehints.no_annotations
    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        tables = elements | checked.Map(_sent, self._send, self._parts, *self._args)
        if self._others is not None:
            tables = tables, self._others | checked.Map(_in_parts, self._parts)
        results = tables | self._exchange.ForEachPart(self._compute, *self._args)
        if not self._apply_replies:
            return results
        replies = results | self._exchange.ForEachPart(_by_part)
        pairs = (elements | checked.Map(_by_number), replies) | checked.Flatten()
        return pairs | checked.ForEachKey(_replied, self._apply_replies, *self._args)


def parts_for_rows(counts: RowCounts, context: PrepareContext) -> int:
    """Returns how many parts it takes to exchange a few numbers for each row of the output."""
    rows = counts.read + sum(context.destination.earlier_rows.values())
    return context.exchange.parts_for(2 + rows * _BYTES_PER_ROW // context.sizes.bucket_bytes)


def parts_for_bytes(context: PrepareContext) -> int:
    """Returns how many parts it takes to exchange all of the input and of its side tables."""
    return 2 + context.exchange.input_bytes // context.sizes.bucket_bytes


def _sent(element: Any, send: Callable[..., KeyedRows], parts: int, *args: Any) -> pa.Table:
    return _in_parts(send(element, *args), parts)


def _in_parts(keyed: KeyedRows, parts: int) -> pa.Table:
    rows, hashes = keyed
    return with_parts(rows, hashing.scaled(hashes, parts))


def _by_number(element: Any) -> tuple[int, Any]:
    return element.number, element


def _by_part(blobs: Iterable[Blob]) -> Iterator[tuple[int, Blob]]:
    return ((blob.table()["part"][0].as_py(), blob) for blob in blobs)


def _replied(
    element_and_blobs: Iterable[Any], apply_replies: checked.Step, *args: Any
) -> Iterator[Any]:
    element_and_blobs = list(element_and_blobs)
    blobs = [value for value in element_and_blobs if isinstance(value, Blob)]
    replies = gathered(blobs).drop_columns("part") if blobs else None
    for element in (value for value in element_and_blobs if not isinstance(value, Blob)):
        yield from apply_replies(element, replies, *args)
