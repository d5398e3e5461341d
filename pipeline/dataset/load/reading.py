"""Reads one split's shards as a tf.data pipeline of serialized records."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.dataset.files import Files
from pipeline.errors import ConfigError, DataError
from pipeline.output.manifest import ShardEntry, by_append
from transforms.lazy import Tensor, tf

_OPEN_FILES, _READ_BYTES = 8, 2**20
_APPENDED_STREAMS = 16
_SHUFFLE_RECORDS, _SHUFFLE_BYTES = 10_000, 2**28


@dataclass(frozen=True)
class SerializedRecords:
    """A dataset of one epoch, and how many records it yields."""

    dataset: Tensor
    count: int


def records(
    files: Files, split: str, worker: tuple[int, int], seed: int | None
) -> SerializedRecords:
    """Returns one worker's part of a split, which is shuffled unless `seed` is None."""
    shards, (index, workers) = files.split(split).shards, worker
    if not 0 <= index < workers:
        raise ConfigError(f"`worker` is (index, count) with 0 <= index < count, not {worker}.")
    if _divides_evenly(shards, workers):
        shards, index, workers = shards[index::workers], 0, 1
    counts = [len(range(index, shard.records, workers)) for shard in shards]
    if not sum(counts):
        whose = f" for worker {worker[0]} of {worker[1]}" if worker[1] > 1 else ""
        raise DataError(f"The split {split!r} has no records{whose}.")
    with files.unreplaced():
        for shard in shards:
            files.check_size(shard)
    compression, guarded = (files.manifest.compression or "").upper(), files.guard()

    def read(path: Tensor) -> Tensor:
        dataset = tf.data.TFRecordDataset(path, compression, _READ_BYTES)
        return guarded(dataset.shard(workers, index) if workers > 1 else dataset)

    def paths_of(group: Sequence[ShardEntry]) -> Tensor:
        return tf.data.Dataset.from_tensor_slices([files.path(shard.path) for shard in group])

    if seed is None:
        return SerializedRecords(paths_of(shards).flat_map(read), sum(counts))
    # The shards are in random order already, so a small buffer is enough to vary each epoch.
    record_bytes = sum(shard.bytes for shard in shards) / sum(shard.records for shard in shards)
    buffer = max(min(_SHUFFLE_RECORDS, int(_SHUFFLE_BYTES / record_bytes)), 2)
    parallel = tf.data.AUTOTUNE if compression or "://" in files.folder else None
    groups = _stream_groups(shards)
    streams = [
        paths_of(group).shuffle(len(group), seed).interleave(read, _OPEN_FILES, 64, parallel)
        for group in groups
    ]
    weights = [float(sum(shard.records for shard in group)) for group in groups]
    dataset = tf.data.Dataset.sample_from_datasets(
        streams, weights, seed, rerandomize_each_iteration=True
    )
    return SerializedRecords(dataset.shuffle(buffer, seed), sum(counts))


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
