"""Divides each split's records among its shards, and each shard among the tasks that encode it."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipeline.config.model import Output
from pipeline.output import layout
from pipeline.prepare.result import Bucket, Prepared

_MAX_SHARDS = 2**16

Piece = tuple[Bucket, slice]
"""Some neighbouring records of a bucket."""


@dataclass(frozen=True)
class ShardSpec:
    """One shard to write.

    Attributes:
        number: Its place among those of all splits.
    """

    number: int
    split: str
    path: str


@dataclass(frozen=True)
class EncodeTask:
    """The part number `index` of a shard that has `count` of them."""

    shard: ShardSpec
    pieces: Sequence[Piece]
    index: int
    count: int

    @property
    def name(self) -> str:
        """Is the same in two runs of one job only if the task has the same records."""
        return f"write-{self.shard.number}-{self.index}-of-{self.count}"


def encode_tasks(
    prepared: Prepared, output: Output, shard_bytes: int, workers: int, append: int = 0
) -> Iterator[EncodeTask]:
    """Yields tasks no larger than a usual shard, and enough of them for all workers."""
    counts, numbers = prepared.split_counts, itertools.count()
    task_bytes = min(shard_bytes, max(counts.sizes.total() / workers, 1))
    for split, buckets in prepared.to_write.items():
        shards = output.num_shards or shard_count(counts.sizes[split], shard_bytes)
        wanted = math.ceil(counts.sizes[split] / shards / task_bytes)
        for index, pieces in enumerate(divide(buckets, shards)):
            path = layout.shard_path(split, index, shards, output.compression, append)
            shard, tasks = ShardSpec(next(numbers), split, path), max(min(wanted, len(pieces)), 1)
            for task in range(tasks):
                own = pieces[task * len(pieces) // tasks : (task + 1) * len(pieces) // tasks]
                yield EncodeTask(shard, own, task, tasks)


def shard_count(size: int, shard_bytes: int) -> int:
    """Returns a power of two, which divides evenly among the usual numbers of training workers."""
    needed = max(math.ceil(size / shard_bytes), 1)
    return min(2 ** (needed - 1).bit_length(), _MAX_SHARDS)


def divide(buckets: Sequence[Bucket], count: int) -> list[list[Piece]]:
    """Cuts a split's records into `count` runs whose lengths differ by one at most."""
    total, shards = sum(bucket.records for bucket in buckets), []
    at, used = 0, 0
    for index in range(count):
        wanted, pieces = total // count + (index < total % count), []
        while wanted:
            taken = min(wanted, buckets[at].records - used)
            pieces.append((buckets[at], slice(used, used + taken)))
            wanted, used = wanted - taken, used + taken
            if used == buckets[at].records:
                at, used = at + 1, 0
        shards.append(pieces)
    return shards
