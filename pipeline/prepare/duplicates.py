"""Numbers the copies of each row, or drops all but one.

Equal rows have equal hashes. With their numbers mixed in, a million copies spread over all buckets
instead of overflowing one, and do not end up side by side.

Each chunk sends one row, a claim, for each of its distinct keys. The claims on a key meet on one
worker, which replies to all claims but the first. An input without copies thus gets no replies.
"""

from collections.abc import Iterable, Iterator

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.plan.context import PrepareContext
from pipeline.prepare.by_key import ByKey, KeyedRows
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.earlier_rows import EarlierRows
from pipeline.prepare.row_counts import RowCounts, chunks_and_counts
from pipeline.rows import hashing, row_index
from pipeline.runtime import checked
from pipeline.runtime.exchange import gathered
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays

_CLAIM_COLUMNS = ["key0", "key1", "split", "id0", "id1", "origin", "position"]


class NumberCopies(beam.PTransform):
    """Returns the chunks with their `copy` filled in, and the `RowCounts` of the dropped rows."""

    def __init__(self, context: PrepareContext, parts: beam.PCollection) -> None:
        super().__init__()
        self._context, self._parts = context, parts

    @beam.typehints.no_annotations
    def expand(self, chunks: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        context, earlier_keys = self._context, None
        if context.destination.earlier_rows and context.plan.dedupe:
            earlier_keys = (
                chunks.pipeline | EarlierRows(context) | checked.Map(earlier_claims, context)
            )
        steps = claims, compute_by_key, apply_replies
        outputs = chunks | ByKey(context, self._parts, *steps, args=(context,), others=earlier_keys)
        chunks, dropped = chunks_and_counts(outputs)
        if context.plan.places_copies_apart:
            chunks |= checked.Map(set_copies_apart, context)
        return chunks, dropped


def claims(chunk: Chunk, context: PrepareContext) -> KeyedRows:
    """Returns the first row with each key, with the number of its copies in the chunk."""
    index, bounds = _grouped(chunk.read_index(), context)
    first_rows = index.select(_CLAIM_COLUMNS).take(bounds[:-1])
    return _as_claims(first_rows, np.diff(bounds), chunk.number)


def earlier_claims(keys: pa.Table, context: PrepareContext) -> KeyedRows:
    """Returns claims for the rows that the output already has.

    These claims sort first, and so get no reply.
    """
    train = pa.repeat(context.plan.train, len(keys))
    index = row_index.build(len(keys), key0=keys["key0"], key1=keys["key1"], split=train)
    copies = np.ones(len(keys), np.int64)
    return _as_claims(index.select(_CLAIM_COLUMNS), copies, 0)


def compute_by_key(blobs: Iterable[Blob], context: PrepareContext) -> Iterator[pa.Table]:
    """For a key that is in several chunks, tells each chunk how many copies come before it."""
    table = gathered(blobs)
    keys = np.sort(table["key0"].to_numpy())
    repeated_keys = pa.array(np.unique(keys[1:][keys[1:] == keys[:-1]]))
    table, bounds = _grouped(table.filter(pc.is_in(table["key0"], repeated_keys)), context)
    before = np.cumsum(table["count"].to_numpy()) - table["count"].to_numpy()
    before -= np.repeat(before[bounds[:-1]], np.diff(bounds))
    replies = pa.table({"position": table["position"], "before": before, "part": table["chunk"]})
    yield replies.filter(before > 0)


def apply_replies(
    chunk: Chunk, replies: pa.Table | None, context: PrepareContext
) -> Iterator[Chunk | RowCounts]:
    """Numbers or drops the copies in a chunk, given the replies to its claims."""
    index, bounds = _grouped(chunk.read_index(), context)
    positions, before = index["position"].to_numpy(), np.zeros(len(index), np.int64)
    if replies is not None:
        before[replies["position"].to_numpy()] = replies["before"].to_numpy()
    copies = np.repeat(before[positions[bounds[:-1]]], np.diff(bounds))
    copies += arrays.positions_in_runs(bounds)
    if not copies.any():
        yield chunk
    elif not context.plan.dedupe:
        by_position = np.empty_like(copies)
        by_position[positions] = copies
        yield chunk.with_column("copy", pa.array(by_position), context.scratch)
    else:
        yield RowCounts(duplicates=int(np.count_nonzero(copies)))
        if not copies.all():
            yield chunk.with_index(index.filter(copies == 0), context.scratch)


def set_copies_apart(chunk: Chunk, context: PrepareContext) -> Chunk:
    """Makes each row a unit of its own, so that copies can go to different splits.

    An append numbers its copies from 0 again, so each append draws with a different seed.
    """
    index = chunk.read_index()
    units, copies = index["unit"].to_numpy(), index["copy"].to_numpy()
    drawn = hashing.draw(units, context.destination.number, hashing.COPY_SALT, copies)
    return chunk.with_column("unit", pa.array(drawn), context.scratch)


def _as_claims(first_rows: pa.Table, copies: arrays.Ints, chunk: int) -> KeyedRows:
    first_rows = first_rows.append_column("count", pa.array(copies))
    first_rows = first_rows.append_column("chunk", pa.repeat(chunk, len(first_rows)))
    return first_rows, first_rows["key0"].to_numpy()


def _grouped(table: pa.Table, context: PrepareContext) -> tuple[pa.Table, arrays.Ints]:
    """Sorts rows so that each group of copies is a run. Returns the rows and the run bounds.

    A run starts with the copy that dedupe would keep. A copy in train comes first, so that no other
    split affects what train holds, and the lowest hash breaks ties. Without dedupe, each split
    numbers its own copies, for the same reason.
    """
    keys = table["key0"].to_numpy()
    if (np.diff(np.sort(keys)) != 0).all():
        return table, np.arange(len(table) + 1)
    ranked = table.append_column("other", pc.not_equal(table["split"], context.plan.train))
    order = [
        (name, "ascending") for name in ("key0", "key1", "other", "split", "id0", "id1", "origin")
    ]
    table = table.take(pc.sort_indices(ranked, order))
    run_keys = [table["key0"].to_numpy(), table["key1"].to_numpy()]
    if not context.plan.dedupe:
        run_keys.append(arrays.codes(table["split"]))
    return table, arrays.runs(*run_keys)
