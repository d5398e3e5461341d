"""Reads one split's shards as a tf.data pipeline of serialized records."""

from collections.abc import Sequence

from pipeline.dataset.files import Files
from pipeline.dataset.load import shuffling
from pipeline.errors import DataError
from pipeline.output.manifest import ShardEntry, by_append
from transforms.lazy import Tensor, tf

_OPEN_FILES, _READ_BYTES = 8, 2**20
_APPENDED_STREAMS = 16
_SHUFFLE_RECORDS, _SHUFFLE_BYTES = 10_000, 2**28


class SerializedRecords:
    """One worker's part of a split.

    Attributes:
        counts: How many records each of the workers has.
        count: How many this worker has.
    """

    def __init__(self, files: Files, split: str, worker: tuple[int, int] = (0, 1)) -> None:
        all_shards, (index, workers) = files.split(split).shards, worker
        parts = [_part(all_shards, number, workers) for number in range(workers)]
        self.counts = [
            sum(len(range(shard.records)[records]) for shard in shards) for shards, records in parts
        ]
        (self._shards, self._records), self.count = parts[index], self.counts[index]
        if not self.count:
            whose = f" for worker {index} of {workers}" if workers > 1 else ""
            raise DataError(f"The split {split!r} has no records{whose}.")
        with files.unreplaced():
            for shard in self._shards:
                files.check_size(shard)
        self._paths = {shard.path: files.path(shard.path) for shard in self._shards}
        self._compression, self._guarded = (files.manifest.compression or "").upper(), files.guard()
        self._is_slow = bool(self._compression) or "://" in files.folder

    def in_order(self) -> Tensor:
        """Returns the dataset of the records as they are stored."""
        return tf.data.Dataset.from_tensor_slices(list(self._paths.values())).flat_map(self._read)

    def shuffled(self, seed: Tensor) -> Tensor:
        """Returns the dataset of the records in an order that only the seed decides."""
        groups, parallel = _stream_groups(self._shards), tf.data.AUTOTUNE if self._is_slow else None
        streams = []
        for number, group in enumerate(groups):
            paths = tf.constant([self._paths[shard.path] for shard in group])
            paths = tf.data.Dataset.from_tensor_slices(shuffling.permuted(paths, seed, number))
            streams.append(paths.interleave(self._read, _OPEN_FILES, 64, parallel))
        weights = [sum(shard.records for shard in group) for group in groups]
        records = shuffling.mixed(streams, weights, seed)
        # The shards are in random order already, so small blocks are enough to vary each epoch.
        record_bytes = sum(shard.bytes for shard in self._shards) / sum(weights)
        block = max(min(_SHUFFLE_RECORDS, int(_SHUFFLE_BYTES / record_bytes)), 2)
        return shuffling.within_blocks(records, block, seed)

    def _read(self, path: Tensor) -> Tensor:
        dataset = tf.data.TFRecordDataset(path, self._compression, _READ_BYTES)
        start, step = self._records.start, self._records.step
        return self._guarded(dataset.shard(step, start) if step > 1 else dataset)


def _part(
    shards: Sequence[ShardEntry], index: int, workers: int
) -> tuple[Sequence[ShardEntry], slice]:
    """Returns the shards that a worker reads, and which records of each."""
    if _divides_evenly(shards, workers):
        return shards[index::workers], slice(0, None, 1)
    return shards, slice(index, None, workers)


def _divides_evenly(shards: Sequence[ShardEntry], workers: int) -> bool:
    """Whether whole shards give the workers equal parts.

    Appended shards are of another size, so the shards of each run must divide evenly.
    """
    return all(len(run_shards) % workers == 0 for run_shards in by_append(shards))


def _stream_groups(shards: Sequence[ShardEntry]) -> list[list[ShardEntry]]:
    """Groups shards into the streams that the loader samples from.

    Each run has shuffled only its own records, so the runs must be mixed while they are read.
    """
    first, *appended = by_append(shards)
    streams = (appended[start::_APPENDED_STREAMS] for start in range(_APPENDED_STREAMS))
    return [first, *([shard for run in runs for shard in run] for runs in streams if runs)]
