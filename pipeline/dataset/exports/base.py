"""What every export has: a file for each shard, in a folder that is whole or absent."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from pipeline.dataset.files import Files
from pipeline.errors import ConfigError, DataError
from pipeline.output.manifest import ShardEntry
from pipeline.runtime import held_folders
from transforms.lazy import Tensor, tf

_BATCH_RECORDS, _BATCH_BYTES = 2**16, 2**25


class Export:
    """Writes an output's records in another format, in their order."""

    def __init__(self, files: Files) -> None:
        self.files, self.manifest = files, files.manifest

    def path_of(self, split: str, number: int, count: int) -> str:
        """Returns where one of a split's files goes."""
        raise NotImplementedError

    def write(self, batches: Iterator[Tensor], path: Path) -> None:
        """Writes one file, given its serialized records."""
        raise NotImplementedError

    def other_files(self) -> dict[str, bytes]:
        """Returns what readers need beside the records, by name."""
        return {}

    @property
    def record_bytes(self) -> int:
        """How much a record grows while it is written, at the least."""
        return 0

    def to(self, folder: Path) -> dict[str, int]:
        """Writes all splits into a new folder. Returns how many records each has."""
        splits = {name: one for name, one in self.manifest.splits.items() if one.records}
        with whole_or_absent(folder) as staging, self.files.unreplaced():
            for name, split in splits.items():
                for number, shard in enumerate(split.shards):
                    path = staging / self.path_of(name, number, len(split.shards))
                    path.parent.mkdir(exist_ok=True)
                    self.write(self.batches(shard), path)
            for name, content in self.other_files().items():
                (staging / name).write_bytes(content)
        return {name: split.records for name, split in splits.items()}

    def batches(self, shard: ShardEntry) -> Iterator[Tensor]:
        """Yields a shard's serialized records, some megabytes at a time."""
        self.files.check_size(shard)
        path, compression = self.files.path(shard.path), (self.manifest.compression or "").upper()
        each = max(self.record_bytes, shard.bytes // max(shard.records, 1), 1)
        size = min(max(_BATCH_BYTES // each, 1), _BATCH_RECORDS)
        try:
            yield from tf.data.TFRecordDataset(path, compression).batch(size)
        except tf.errors.DataLossError as error:
            raise DataError(f"The shard {path} is damaged.") from error


@contextlib.contextmanager
def whole_or_absent(folder: Path) -> Iterator[Path]:
    """Yields a folder to write to, which becomes `folder` if the block ends well."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConfigError(f"{folder} is not an empty folder. Choose another `--output`.")
    try:
        with held_folders.temporary(folder.resolve().parent) as private:
            (staging := private / "export").mkdir()  # Other users may read this one.
            yield staging
            staging.rename(folder.resolve())
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise DataError(f"Cannot write {folder}: {reason}. Nothing was exported.") from error
