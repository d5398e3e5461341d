"""Applies the graph to each split's rows, and writes them as shards."""

import itertools
import math
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import apache_beam as beam
import pyarrow as pa

from pipeline import progress, records
from pipeline.output import layout
from pipeline.output.staging import StagedFile
from pipeline.plan import Plan
from pipeline.records import tfrecord
from pipeline.spool import Parcel
from pipeline.stages import assembly, tally
from pipeline.stages.census import Census
from pipeline.stages.context import Context
from pipeline.stages.exchange import Spread
from pipeline.stages.graph import Graph
from pipeline.stages.lengths import Lengths
from pipeline.stages.nesting import OWN
from pipeline.stages.shuffle import Bucket
from transforms.tensors import Values

_GZIP_LEVEL = 1
"""Level 6 takes over four times as long, for a file of 20% instead of 28% of the plain size."""

_MAX_SHARDS = 2**16


@dataclass(frozen=True)
class Order:
    """An order for one shard: the records to take from each bucket."""

    split: str
    path: str
    pieces: list[tuple[Parcel, slice]]


@dataclass(frozen=True)
class Shard:
    split: str
    records: int
    rows: int
    file: StagedFile
    lengths: Lengths


class WriteShards(beam.PTransform):
    def __init__(self, context: Context, census: beam.PCollection, graph: beam.PCollection) -> None:
        super().__init__()
        self._context, self._census, self._graph = context, census, graph

    def expand(self, buckets: beam.PCollection) -> beam.PCollection:
        census, graph = map(beam.pvalue.AsSingleton, (self._census, self._graph))
        return (
            buckets
            | "List buckets" >> beam.GroupBy(lambda _: 0)
            | beam.Values()
            | beam.FlatMap(orders, self._context, census)
            | Spread()
            | beam.Map(write, self._context, census, graph)
        )


def orders(
    buckets: Iterable[Bucket], context: Context, census: Census
) -> Iterator[tuple[str, Order]]:
    output = context.plan.config.output
    buckets = sorted(buckets, key=lambda bucket: (bucket.split, bucket.index))
    for split, run in itertools.groupby(buckets, lambda bucket: bucket.split):
        count = output.num_shards or shard_count(census.sizes[split], context.sizes.shard_bytes)
        for index, pieces in enumerate(divide(list(run), count)):
            path = layout.shard_path(split, index, count, output.compression)
            yield path, Order(split, path, pieces)


def shard_count(size: int, shard_bytes: int) -> int:
    """Returns a power of two, which divides evenly among the usual numbers of training workers."""
    return min(1 << (max(math.ceil(size / shard_bytes), 1) - 1).bit_length(), _MAX_SHARDS)


def divide(buckets: list[Bucket], count: int) -> list[list[tuple[Parcel, slice]]]:
    """Cuts a split's records into `count` runs whose lengths differ by one at most."""
    total, shards = sum(bucket.records for bucket in buckets), []
    at, used = 0, 0
    for index in range(count):
        wanted, pieces = total // count + (index < total % count), []
        while wanted:
            taken = min(wanted, buckets[at].records - used)
            pieces.append((buckets[at].parcel, slice(used, used + taken)))
            wanted, used = wanted - taken, used + taken
            if used == buckets[at].records:
                at, used = at + 1, 0
        shards.append(pieces)
    return shards


def write(order: Order, context: Context, census: Census, graph: Graph) -> Shard:
    output, lengths = context.plan.config.output, Lengths()
    written: Counter[str] = Counter()

    def framed() -> Iterator[pa.Buffer]:
        for parcel, wanted in order.pieces:
            table = parcel.table()[wanted]
            for features in _features(table, context.plan, graph, lengths):
                yield tfrecord.frame(
                    encoded := records.encode(output.format, features, graph.stored)
                )
                written["records"] += len(encoded)
                progress.advance("Writing", len(encoded), census.records.total())
            if OWN in table.column_names:
                written["rows"] += int(table[OWN].to_numpy().sum())

    file = context.staging.put_pieces(
        order.path, _gzipped(framed()) if output.compression else framed()
    )
    tally.count("written", rows := written.get("rows", written["records"]))
    return Shard(order.split, written["records"], rows, file, lengths)


def _features(
    table: pa.Table, plan: Plan, graph: Graph, lengths: Lengths
) -> Iterator[dict[str, Values]]:
    """Yields the features of a bucket's records, a batch at a time."""
    size = graph.batch_rows
    if not plan.config.grouping:
        for rows in (table[start : start + size] for start in range(0, len(table), size)):
            features = graph.load().apply(rows, once_each=not plan.config.preprocessing_fn)
            lengths.add(rows, features, features, plan, graph)
            yield features
        return
    for rows, bounds in assembly.batches(table, size):
        of_rows = graph.load().apply(rows)
        features = assembly.assemble(of_rows, bounds, graph.stored, plan)
        lengths.add(rows, of_rows, features, plan, graph)
        yield features


def _gzipped(pieces: Iterable[pa.Buffer]) -> Iterator[bytes]:
    compressor = zlib.compressobj(_GZIP_LEVEL, wbits=31)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()
