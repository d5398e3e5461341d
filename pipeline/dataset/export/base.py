"""The base classes of the exports. Each export writes a folder that is whole or absent."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from pipeline.dataset.files import Files
from pipeline.errors import ConfigError, DataError
from pipeline.output.manifest import ShardEntry, SplitEntry
from pipeline.runtime import held_folders
from transforms.lazy import Tensor, tf

_BATCH_RECORDS, _BATCH_BYTES = 2**16, 2**25


class Export:
    """Writes an output's splits in another format.

    Attributes:
        options: The flags of `recordmill export` that this format takes. The constructor gets
            the flags that the user gave, as keyword arguments.
    """

    options: ClassVar[tuple[str, ...]] = ()

    def __init__(self, files: Files) -> None:
        self.files, self.manifest = files, files.manifest

    def notes(self, folder: Path) -> list[str]:
        """Returns what the user should know before the export to a folder starts."""
        return []

    def to(self, folder: Path) -> list[str]:
        """Writes all splits into a new folder. Returns lines that say what was written."""
        splits = {name: split for name, split in self.manifest.splits.items() if split.records}
        with _whole_or_absent(folder) as staging, self.files.unreplaced():
            return self.write_splits(splits, staging, folder)

    def write_splits(self, splits: dict[str, SplitEntry], staging: Path, folder: Path) -> list[str]:
        """Writes into `staging`, which then becomes `folder`. Returns the lines for `to`."""
        raise NotImplementedError


class ShardExport(Export):
    """Writes a file for each shard, with the records in their order."""

    def path_of(self, split: str, number: int, count: int) -> str:
        """Returns the relative path of a split's file `number`, of `count` files."""
        raise NotImplementedError

    def write(self, batches: Iterator[Tensor], path: Path) -> None:
        """Writes one file, given its serialized records."""
        raise NotImplementedError

    def other_files(self) -> dict[str, bytes]:
        """Returns what readers need beside the records, by name."""
        return {}

    @property
    def record_bytes(self) -> int:
        """A lower bound on a record's size in memory while it is written, to size batches by."""
        return 0

    def write_splits(self, splits: dict[str, SplitEntry], staging: Path, folder: Path) -> list[str]:
        for name, split in splits.items():
            for number, shard in enumerate(split.shards):
                path = staging / self.path_of(name, number, len(split.shards))
                path.parent.mkdir(exist_ok=True)
                self.write(self.batches(shard), path)
        for name, content in self.other_files().items():
            (staging / name).write_bytes(content)
        counts = ", ".join(f"{split.records:,} in {name}" for name, split in splits.items())
        return [f"The records are in {folder}: {counts}."]

    def batches(self, shard: ShardEntry) -> Iterator[Tensor]:
        """Yields a shard's serialized records, some megabytes at a time."""
        self.files.check_size(shard)
        path, compression = self.files.path(shard.path), (self.manifest.compression or "").upper()
        bytes_per_record = max(self.record_bytes, shard.bytes // max(shard.records, 1), 1)
        batch_size = min(max(_BATCH_BYTES // bytes_per_record, 1), _BATCH_RECORDS)
        try:
            yield from tf.data.TFRecordDataset(path, compression).batch(batch_size)
        except tf.errors.DataLossError as error:
            raise DataError(f"The shard {path} is damaged.") from error


@contextlib.contextmanager
def _whole_or_absent(folder: Path) -> Iterator[Path]:
    """Yields a staging folder, which becomes `folder` if the block raises no error."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConfigError(f"{folder} is not an empty folder. Choose another `--output`.")
    try:
        with held_folders.temporary(folder.resolve().parent) as private:
            (staging := private / "export").mkdir()  # Unlike `private`, other users may read it.
            yield staging
            staging.rename(folder.resolve())
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise DataError(f"Cannot write {folder}: {reason}. Nothing was exported.") from error
