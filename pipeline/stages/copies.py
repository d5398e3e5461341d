"""Numbers the copies of each row, or drops all but one.

Equal rows have equal hashes. With their numbers mixed in, a million copies spread over all buckets
instead of overflowing one, and do not end up side by side.

Each chunk claims its distinct keys. The claims on a key meet in one place, which answers only
those that do not come first, so an input without copies sends nothing back.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays
from pipeline.spool import Parcel
from pipeline.stages import hashing
from pipeline.stages.chunk import Chunk, with_column
from pipeline.stages.context import Context
from pipeline.stages.exchange import Exchange, for_each_part, gathered, with_parts
from pipeline.stages.tally import Tallied, Tally

_CLAIM_BYTES = 64


class NumberCopies(beam.PTransform):
    """Returns the chunks with their `copy` filled in, and tallies of the duplicates dropped."""

    def __init__(self, context: Context, tally: beam.PCollection) -> None:
        super().__init__()
        self._context, self._tally = context, tally

    @beam.typehints.no_annotations
    def expand(self, chunks: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        context = self._context
        answers = (
            chunks
            | beam.Map(claims, context, beam.pvalue.AsSingleton(self._tally))
            | "By key" >> Exchange(context)
            | for_each_part(answer, context)
            | "By chunk" >> Exchange(context)
            | "List answers" >> beam.FlatMapTuple(lambda key, found: ((key, one) for one in found))
        )
        outputs = (
            (chunks | "Key chunks" >> beam.Map(lambda chunk: (chunk.number, chunk)), answers)
            | beam.CoGroupByKey()
            | beam.Values()
            | beam.FlatMap(settle, context).with_outputs("tally", main="chunks")
        )
        return outputs.chunks, outputs.tally


def part_count(rows: int, context: Context) -> int:
    """Returns into how many parts to cut a few numbers for each row."""
    return 2 + rows * _CLAIM_BYTES // context.sizes.bucket_bytes


def claims(chunk: Chunk, context: Context, tally: Tally) -> pa.Table:
    ledger, bounds = _grouped(chunk.ledger.table(), context)
    firsts = ledger.select(["key0", "key1", "split", "id0", "row", "position"]).take(bounds[:-1])
    firsts = firsts.append_column("count", pa.array(np.diff(bounds)))
    firsts = firsts.append_column("chunk", pa.repeat(chunk.number, len(firsts)))
    parts = part_count(tally.rows["read"], context)
    return with_parts(firsts, hashing.scaled(firsts["key0"].to_numpy(), parts))


def answer(table: pa.Table, context: Context) -> Iterator[pa.Table]:
    """Tells each claim but a key's first how many rows come before its own."""
    keys = np.sort(table["key0"].to_numpy())
    contested = pa.array(np.unique(keys[1:][keys[1:] == keys[:-1]]))
    table, bounds = _grouped(table.filter(pc.is_in(table["key0"], contested)), context)
    before = np.cumsum(table["count"].to_numpy()) - table["count"].to_numpy()
    before -= np.repeat(before[bounds[:-1]], np.diff(bounds))
    answers = pa.table({"position": table["position"], "before": before, "part": table["chunk"]})
    yield answers.filter(before > 0)


def settle(
    joined: tuple[Iterable[Chunk], Iterable[Parcel]], context: Context
) -> Iterator[Chunk | Tallied]:
    (chunk,), parcels = joined[0], list(joined[1])
    ledger, bounds = _grouped(chunk.ledger.table(), context)
    positions, before = ledger["position"].to_numpy(), np.zeros(len(ledger), np.int64)
    if parcels:
        answers = gathered(parcels)
        before[answers["position"].to_numpy()] = answers["before"].to_numpy()
    copies = np.repeat(before[positions[bounds[:-1]]], np.diff(bounds))
    copies += arrays.positions_in_runs(bounds)
    if not copies.any():
        yield chunk
    elif not context.plan.config.dedupe:
        yield chunk.with_ledger(with_column(ledger, "copy", copies), context.spool)
    else:
        dropped = Counter(duplicates=int(np.count_nonzero(copies)))
        yield beam.pvalue.TaggedOutput("tally", Tally(dropped))
        if not copies.all():
            yield chunk.with_ledger(ledger.filter(copies == 0), context.spool)


def _grouped(table: pa.Table, context: Context) -> tuple[pa.Table, arrays.Ints]:
    """Sorts rows so that each group of copies is a run, led by the one that dedupe would keep.

    That is train's, so that no other split has a say in what train holds, and then the one with
    the lowest hash. Without dedupe, each split numbers its own copies for the same reason.
    """
    keys = table["key0"].to_numpy()
    if (np.diff(np.sort(keys)) != 0).all():
        return table, np.arange(len(table) + 1)
    ranked = table.append_column("other", pc.not_equal(table["split"], context.plan.train))
    order = [(name, "ascending") for name in ("key0", "key1", "other", "split", "id0", "row")]
    table = table.take(pc.sort_indices(ranked, order))
    parts = [table["key0"].to_numpy(), table["key1"].to_numpy()]
    if not context.plan.config.dedupe:
        parts.append(arrays.flat(table["split"]).dictionary_encode().indices.to_numpy())
    return table, arrays.runs(*parts)
