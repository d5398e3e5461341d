"""Shuffles the rows of many tables, so that rows with the same `part` number come together."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import pyarrow as pa

from pipeline.runtime import checked
from pipeline.runtime.batching import batched_by_bytes
from pipeline.runtime.scratch import Blob, Scratch
from transforms.columns import arrays

_BUCKETS_PER_PART = 4


@dataclass(frozen=True)
class Sizes:
    """Thresholds, which tests shrink so that a few rows take the path of a large input.

    Attributes:
        block_bytes: How much of a file is read and parsed at once.
        bucket_bytes: Statistics are merged by bucket, so a new size changes their last bits.
        shard_bytes: The most raw bytes for a shard, unless the config sets the number of shards.
        fan_out: The most pieces into which a table is cut in one round of an exchange.
        side_input_bytes: The largest side table that is joined without a shuffle.
    """

    block_bytes: int = 16 * 2**20
    bucket_bytes: int = 16 * 2**20
    shard_bytes: int = 64 * 2**20
    fan_out: int = 256
    side_input_bytes: int = 64 * 2**20


@dataclass(frozen=True)
class Exchange:
    """Moves rows between workers.

    Cutting each of n tables into n parts would make n² tiny pieces. A large job therefore takes
    several rounds, each of which cuts a table into `fan_out` pieces at most.

    Attributes:
        input_bytes: A rough size of the job's input. It shapes the work and never the result.
        workers: How many tasks can run at once, as far as the launcher knows.
    """

    scratch: Scratch
    sizes: Sizes
    input_bytes: int
    workers: int = 1

    @property
    def rounds(self) -> int:
        """How many rounds it takes to reach all parts."""
        parts = max(self.input_bytes / self.sizes.bucket_bytes, 2)
        return math.ceil(math.log(parts, self.sizes.fan_out))

    def parts_for(self, buckets: int) -> int:
        """Returns how many parts to make of rows that would fill some buckets.

        A part holds several buckets if every worker still gets two parts. That makes fewer pieces.
        """
        turns = max(math.ceil(buckets / _BUCKETS_PER_PART / self.workers), 2)
        return min(buckets, turns * self.workers)

    def ForEachPart(self, function: checked.Step, *args: Any) -> beam.PTransform:
        """Takes tables from `with_parts`, and calls `function(blobs, *args)` for each part.

        The input is a PCollection of such tables, or a tuple of several.
        """
        return function.__name__ >> _ForEachPart(self, function, args)


def with_parts(table: pa.Table, parts: object) -> pa.Table:
    """Returns the table with a `part` column, which says where each row is to go."""
    return table.append_column("part", pa.array(parts, pa.int64()))


def gathered(blobs: Iterable[Blob]) -> pa.Table:
    """Returns the rows of a part, in an order that differs from run to run."""
    return pa.concat_tables([blob.table() for blob in blobs])


def cut(table: pa.Table, scratch: Scratch, modulus: int | None) -> Iterable[tuple[int, Blob]]:
    """Cuts a table into a piece for each value of `part`, or of `part % modulus` if given."""
    if not len(table):
        return ()
    keys = table["part"].to_numpy() % modulus if modulus else table["part"].to_numpy()
    if (keys[1:] < keys[:-1]).any():
        order = arrays.order_of(keys)
        keys, table = keys[order], table.take(order)
    bounds = arrays.runs(keys)
    pieces = (table[start:stop] for start, stop in itertools.pairwise(bounds))
    return zip(keys[bounds[:-1]].tolist(), scratch.send(pieces), strict=True)


def repack(blobs: Iterable[Blob], size: int) -> Iterator[pa.Table]:
    """Joins small pieces into tables of about `size` bytes."""
    return map(gathered, batched_by_bytes(blobs, lambda blob: blob.table_bytes, size))


class _ForEachPart(beam.PTransform):
    def __init__(self, exchange: Exchange, function: checked.Step, args: tuple[Any, ...]) -> None:
        super().__init__()
        self._exchange, self._function, self._args = exchange, function, args

    @beam.typehints.no_annotations
    def expand(self, inputs: beam.PCollection | tuple[beam.PCollection, ...]) -> beam.PCollection:
        scratch, sizes = self._exchange.scratch, self._exchange.sizes
        first, *later = [*(sizes.fan_out**step for step in range(1, self._exchange.rounds)), None]
        if isinstance(inputs, tuple):
            # The local runner holds a Flatten's inputs in memory, so only blobs may enter one.
            cuts = (
                tables | f"Cut input {number}" >> checked.FlatMap(cut, scratch, first)
                for number, tables in enumerate(inputs)
            )
            pieces = tuple(cuts) | checked.Flatten()
        else:
            pieces = inputs | checked.FlatMap(cut, scratch, first)
        for step, modulus in enumerate(later, 1):
            tables = pieces | f"Repack {step}" >> checked.ForEachKey(repack, sizes.block_bytes)
            pieces = tables | f"Cut {step}" >> checked.FlatMap(cut, scratch, modulus)
        return pieces | checked.ForEachKey(self._function, *self._args)
