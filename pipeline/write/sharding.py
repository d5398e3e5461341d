"""Divides each split's records among its shards, and each shard among the tasks that encode it."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipeline.config.output import Output
from pipeline.output import layout
from pipeline.plan.context import GraphContext
from pipeline.prepare.result import Bucket, Prepared

_MAX_SHARDS = 2**16

Piece = tuple[Bucket, slice]
"""A range of consecutive records in a bucket."""


@dataclass(frozen=True)
class ShardSpec:
    """One shard to write.

    Attributes:
        number: The shard's index among the shards of all splits.
    """

    number: int
    split: str
    path: str


@dataclass(frozen=True)
class EncodeTask:
    """The records of one part of a shard: part number `index`, of `count` parts.

    Attributes:
        all_records: The job's total of records, against which the task reports progress.
    """

    shard: ShardSpec
    pieces: Sequence[Piece]
    index: int
    count: int
    all_records: int

    @property
    def name(self) -> str:
        """The checkpoint's name. Two runs of a job share it only for the same records."""
        return f"write-{self.shard.number}-{self.index}-of-{self.count}"


def tasks_of(prepared: Prepared, context: GraphContext) -> Iterator[EncodeTask]:
    """Yields the tasks of a job."""
    output, append = context.plan.config.output, context.destination.number
    return encode_tasks(
        prepared, output, context.sizes.shard_bytes, context.exchange.workers, append
    )


def encode_tasks(
    prepared: Prepared, output: Output, shard_bytes: int, workers: int, append: int = 0
) -> Iterator[EncodeTask]:
    """Yields tasks no larger than a usual shard, and enough of them for all workers."""
    counts, numbers = prepared.split_counts, itertools.count()
    records = {
        split: sum(bucket.records for bucket in buckets)
        for split, buckets in prepared.to_write.items()
    }
    sizes = {
        split: counts.sizes[split] * records[split] // counts.records[split] for split in records
    }
    task_bytes, total = (
        min(shard_bytes, max(sum(sizes.values()) / workers, 1)),
        sum(records.values()),
    )
    for split, buckets in prepared.to_write.items():
        shards = output.num_shards or shard_count(sizes[split], shard_bytes)
        wanted = math.ceil(sizes[split] / shards / task_bytes)
        for index, pieces in enumerate(divide(buckets, shards)):
            path = layout.shard_path(split, index, shards, output.compression, append)
            shard, tasks = ShardSpec(next(numbers), split, path), max(min(wanted, len(pieces)), 1)
            for task in range(tasks):
                task_pieces = pieces[
                    task * len(pieces) // tasks : (task + 1) * len(pieces) // tasks
                ]
                yield EncodeTask(shard, task_pieces, task, tasks, total)


def shard_count(size: int, shard_bytes: int) -> int:
    """Returns how many shards a split of `size` bytes gets.

    The count is a power of two, which divides evenly among the usual numbers of training workers.
    """
    needed = max(math.ceil(size / shard_bytes), 1)
    return min(2 ** (needed - 1).bit_length(), _MAX_SHARDS)


def divide(buckets: Sequence[Bucket], count: int) -> list[list[Piece]]:
    """Cuts a split's records into `count` ranges whose lengths differ by one at most."""
    total, shards = sum(bucket.records for bucket in buckets), []
    bucket_index, offset = 0, 0
    for index in range(count):
        wanted, pieces = total // count + (index < total % count), []
        while wanted:
            taken = min(wanted, buckets[bucket_index].records - offset)
            pieces.append((buckets[bucket_index], slice(offset, offset + taken)))
            wanted, offset = wanted - taken, offset + taken
            if offset == buckets[bucket_index].records:
                bucket_index, offset = bucket_index + 1, 0
        shards.append(pieces)
    return shards
