"""ArrayRecord files, from which Grain reads any record by its number."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from pipeline.dataset.export.base import ShardExport
from pipeline.dataset.files import Files
from pipeline.errors import ConfigError
from pipeline.output import tfds
from transforms.lazy import Tensor

_TEMPLATE = "{SPLIT}/data.array_record-{SHARD_X_OF_Y}"


class ArrayRecordExport(ShardExport):
    """Holds the serialized records as they are, and the metadata with which TFDS parses them."""

    def __init__(self, files: Files) -> None:
        super().__init__(files)
        try:
            from array_record.python.array_record_module import ArrayRecordWriter
        except ImportError:
            raise ConfigError(
                "ArrayRecord needs its own library. Install it with `pip install array-record`."
            ) from None
        self._writer = ArrayRecordWriter

    def path_of(self, split: str, number: int, count: int) -> str:
        return _TEMPLATE.format(SPLIT=split, SHARD_X_OF_Y=f"{number:05}-of-{count:05}")

    def write(self, batches: Iterator[Tensor], path: Path) -> None:
        # Grain reads records in any order, which is slow if several are compressed together.
        try:
            with contextlib.closing(self._writer(str(path), "group_size:1")) as writer:
                for records in batches:
                    for record in records.numpy():
                        writer.write(record)
        except RuntimeError as error:  # The library has no other error for a full disk.
            raise OSError(str(error)) from error

    def other_files(self) -> dict[str, bytes]:
        uncompressed = self.manifest.model_copy(update={"compression": None})
        return tfds.files(uncompressed, "array_record", _TEMPLATE)
