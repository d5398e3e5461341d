"""Applies the graph to each split's records, and writes them as shards.

Several workers may encode one shard. Their parts then wait in scratch files until they are
joined. A shard that is one task goes straight to its file.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import apache_beam as beam
import pyarrow as pa

from pipeline.fit.result import Fitted
from pipeline.output.publish.staging import StagedFile
from pipeline.plan.context import GraphContext
from pipeline.records import tfrecord
from pipeline.runtime import checked, progress
from pipeline.runtime.scratch import Blob
from pipeline.write.sharding import EncodeTask, ShardSpec
from pipeline.write.written import Written
from transforms.columns.tensors import Values

_GZIP_LEVEL = 1
"""Level 6 takes over four times as long, for a file of 20% instead of 28% of the plain size."""

_SLICES_PER_BATCH, _MIN_SLICE_RECORDS = 4, 2048
"""With smaller slices, the workers would spend their time handing the GIL to each other."""


@dataclass(frozen=True)
class Shard:
    """A staged file of records."""

    split: str
    file: StagedFile
    written: Written


@dataclass(frozen=True)
class ShardPart:
    """The result of one task: the shard's whole file, or framed records to go into it."""

    shard: ShardSpec
    index: int
    content: StagedFile | list[Blob]
    written: Written


ShardParts = Mapping[str, ShardPart]
"""The parts that an earlier run has finished, by the name of their task."""


class WriteShards(beam.PTransform):
    """Turns the `EncodeTask`s into one list of shards."""

    def __init__(self, context: GraphContext, fitted: beam.PCollection, done: ShardParts) -> None:
        super().__init__()
        self._context, self._fitted, self._done = context, fitted, done

    def expand(self, tasks: beam.PCollection) -> beam.PCollection:
        context, done = self._context, checked.side_input(tasks.pipeline, "Done", self._done)
        return (
            tasks
            | checked.Map(encode, context, self._fitted, done)
            | checked.ForEachKey(join, context)
            | checked.ToList()
        )


def encode(
    task: EncodeTask, context: GraphContext, fitted: Fitted, done: ShardParts
) -> tuple[int, ShardPart]:
    """Encodes one task's records. Returns the shard's number and the part."""
    written = Written()
    if task.name in done:
        progress.advance("Writing", done[task.name].written.records, task.all_records)
        return task.shard.number, done[task.name]
    framed = _framed(task, context, fitted, written)
    content: StagedFile | list[Blob]
    if task.count == 1:
        content = _stage(task.shard, framed, context)
    else:
        content = [context.scratch.put_bytes(batch) for batch in framed]
    progress.count_rows(written=written.rows)
    part = ShardPart(task.shard, task.index, content, written)
    context.checkpoints.save(task.name, part)
    return task.shard.number, part


def join(shard_parts: Iterable[ShardPart], context: GraphContext) -> Iterator[Shard]:
    """Joins the parts of one shard in order, and yields that shard."""
    parts = sorted(shard_parts, key=lambda part: part.index)
    shard, file = parts[0].shard, parts[0].content
    if not isinstance(file, StagedFile):
        blobs = (blob for part in parts if isinstance(part.content, list) for blob in part.content)
        file = _stage(shard, (blob.read() for blob in blobs), context)
    yield Shard(shard.split, file, Written.merge(part.written for part in parts))


def _framed(
    task: EncodeTask, context: GraphContext, fitted: Fitted, written: Written
) -> Iterator[pa.Buffer]:
    """Yields a task's records a batch at a time, and counts them in `written`."""
    plan, shape, graph = context.plan, context.plan.shape, fitted.graph()
    transform = fitted.transform(task.shard.split, context)
    for bucket, wanted in task.pieces:
        records = bucket.read()[wanted]
        written.rows += int(records.own_rows.sum())
        for rows, bounds in shape.batches(records, fitted.batch_rows):
            row_features = transform(rows)
            record_features = shape.assemble(
                row_features, bounds, fitted.stored, plan.config.targets
            )
            written.add(len(bounds) - 1, record_features)
            written.add_limited(
                rows, row_features, record_features, plan.dag, fitted.features, graph.assets
            )
            written.add_not_finite({name: row_features[name] for name in fitted.from_function})
            for values in _slices(record_features, len(bounds) - 1):
                yield tfrecord.frame(plan.encoding.encode(values, fitted.stored))
            progress.advance("Writing", len(bounds) - 1, task.all_records)


def _slices(features: Mapping[str, Values], records: int) -> Iterator[dict[str, Values]]:
    """Cuts a batch into slices that stay in the processor's cache while they are encoded."""
    step = max(records // _SLICES_PER_BATCH, _MIN_SLICE_RECORDS)
    for start in range(0, records, step):
        yield {name: values[start : start + step] for name, values in features.items()}


def _stage(shard: ShardSpec, framed: Iterable[pa.Buffer], context: GraphContext) -> StagedFile:
    is_compressed = context.plan.config.output.compression
    return context.destination.put_pieces(shard.path, _gzipped(framed) if is_compressed else framed)


def _gzipped(pieces: Iterable[pa.Buffer]) -> Iterator[bytes]:
    compressor = zlib.compressobj(_GZIP_LEVEL, wbits=31)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()
