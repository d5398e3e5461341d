"""Parquet files, named as Hugging Face's `datasets` expects splits to be."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.dataset.export.base import ShardExport
from pipeline.dataset.files import Files
from pipeline.errors import ConfigError
from transforms.columns.tensors import to_column, to_numpy
from transforms.features.stored import decoded
from transforms.lazy import Tensor


class ParquetExport(ShardExport):
    """Writes a column for each feature, with the values that `load` gives, and lists as lists."""

    def __init__(self, files: Files) -> None:
        super().__init__(files)
        names = [_split_name(name) for name in self.manifest.splits]
        if len(set(names)) < len(names):
            raise ConfigError(
                "Two splits differ only in - and _, which Hugging Face takes for the same."
            )

    @property
    def record_bytes(self) -> int:
        shapes = [feature.decoded_shape for feature in self.manifest.features.values()]
        return 4 * sum(math.prod(filter(None, shape)) for shape in shapes)

    def path_of(self, split: str, number: int, count: int) -> str:
        return f"data/{_split_name(split)}-{number:05}-of-{count:05}.parquet"

    def write(self, batches: Iterator[Tensor], path: Path) -> None:
        with pq.ParquetWriter(path, self._schema) as writer:
            for records in batches:
                writer.write_table(self._table(records))

    @functools.cached_property
    def _schema(self) -> pa.Schema:
        """The schema of the first record. An empty shard's file needs the columns too."""
        shards = (shard for split in self.manifest.splits.values() for shard in split.shards)
        filled = next(shard for shard in shards if shard.records)
        return self._table(next(self.batches(filled))[:1]).schema

    def _table(self, records: Tensor) -> pa.Table:
        features = self.manifest.features
        values = decoded(self.manifest.encoding.parse(records, features), features)
        return pa.table(
            {
                name: to_column(to_numpy(values[name]), is_text=features[name].is_text)
                for name in features
            }
        )


def _split_name(split: str) -> str:
    return split.replace("-", "_")
