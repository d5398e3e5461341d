"""An output's files, read with TensorFlow and without Beam."""

import contextlib
import functools
import hashlib
import json
import posixpath
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.config.model import Config
from pipeline.dataset import forks
from pipeline.dataset.mirror import Mirror
from pipeline.errors import ConfigError, DataError
from pipeline.input import parsing
from pipeline.messages import advice
from pipeline.output import layout
from pipeline.output import manifest as manifests
from pipeline.output.manifest import Manifest, ShardEntry, SplitEntry
from pipeline.output.migration import config_of, migrated
from pipeline.plan import expressions, request_rules
from transforms.columns.raw_column import RawColumn
from transforms.features.binding import bind
from transforms.features.dag import Feature
from transforms.features.stored import StoredFeature
from transforms.fitting import FittedValues
from transforms.graph.loading import SavedGraph
from transforms.lazy import Tensor, tf
from transforms.ops.base import Op
from transforms.options import suggest
from transforms.pretrained.tokenizer import Tokenizer
from transforms.serving.lookups import Lookup
from transforms.serving.rules import RequestRules

_ALL_HASHES = 2**63 - 1

_Entry = TypeVar("_Entry")


class Files:
    """Reads each part of an output when it is first asked for."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._mirror = Mirror(folder) if folder.startswith("s3://") else None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles only the folder, for the worker processes of a data loader."""
        return Files, (self.folder,)

    def path(self, name: str) -> str:
        """Returns a path at which TensorFlow can read one of the output's files or folders."""
        if not self._mirror:
            return posixpath.join(self.folder, name)
        with self.unreplaced():
            return self._mirror.path(name, self.manifest.all_files)

    @functools.cached_property
    def manifest(self) -> Manifest:
        """The manifest as it is stored, without migration. That is enough to load records."""
        return manifests.loads(self._manifest_file, f"{self.folder}/{layout.MANIFEST}")

    @functools.cached_property
    def manifest_json(self) -> dict[str, Any]:
        """The manifest as plain JSON data, after it has been validated."""
        return json.loads(self._manifest_file) if self.manifest else {}

    @functools.cached_property
    def described(self) -> Manifest:
        """The manifest, migrated to the current format version."""
        return migrated(self.manifest, self._read)

    @functools.cached_property
    def config(self) -> Config:
        """The config, migrated to the current format version."""
        return config_of(self.manifest, self._read)

    @functools.cached_property
    def request_rules(self) -> RequestRules:
        """The rules that a request's columns go through before the graph."""
        manifest = self.described
        if not manifest.prepared:  # A config of thousands of columns is slow to read.
            return RequestRules(with_lengths=manifest.lists_with_gaps)
        tokenized = [name for feature in manifest.features.values() for name in feature.prepared]
        return request_rules.of(self.config, tokenized, manifest.lists_with_gaps)

    @functools.cached_property
    def columns(self) -> dict[str, RawColumn]:
        """The raw columns."""
        return {
            name: parsing.raw_column(name, spelling)
            for name, spelling in self.described.columns.items()
        }

    @functools.cached_property
    def all_columns(self) -> dict[str, RawColumn]:
        """The raw columns and the derived columns."""
        if not self.manifest.derived:
            return self.columns
        return self.columns | expressions.all_columns(self.config)

    @functools.cached_property
    def lookups(self) -> list[Lookup]:
        """The side tables that serving looks up."""
        joins = [(number, join) for number, join in enumerate(self.manifest.joins) if join.lookup]
        columns = self.all_columns if joins else {}
        return [
            Lookup(
                [columns[name] for name in join.key],
                pq.read_table(pa.BufferReader(self._read(str(join.lookup)))),
                [columns[name] for name in join.columns],
                rejects=self.config.join[number].unmatched == "reject",
            )
            for number, join in joins
        ]

    @functools.cached_property
    def graph(self) -> SavedGraph:
        """The loaded graph."""
        forks.check_runtime()
        with self.unreplaced():
            return SavedGraph(self.path(layout.GRAPH), self.manifest.requires)

    @functools.cached_property
    def prepared(self) -> list[tuple[Feature, Tokenizer]]:
        """The features whose op runs before the graph, each with the copy of its tokenizer."""
        features = self.manifest.features.items()
        ops = {
            name: self.ops(name)[0]
            for name, feature in features
            if feature.prepared and feature.ops
        }
        tokenized = {column for name in ops for column in self.feature(name).prepared}
        columns = (
            {name: column for name, column in self.all_columns.items() if name not in tokenized}
            if ops
            else {}
        )
        dag = bind({name: [op] for name, (op, _) in ops.items()}, columns)
        with self.unreplaced():
            return [
                (feature, Tokenizer.stored_in(ops[feature.name][1].asset_path))
                for feature in dag.prepared
            ]

    def classes(self, label: str) -> list[str] | None:
        """Returns a label's class names by id, or None if the label has no classes.

        If the label holds whole numbers from 0 up, each number is its own id.
        """
        if names := self.feature(label).fitted.get("classes"):
            return list(names)
        ids = self._label_numbers(label)
        return [str(index) for index in range(ids[-1] + 1)] if ids and ids[0] >= 0 else None

    def numbering_advice(self, label: str) -> str:
        """Returns advice for an error message if a label's class numbers do not start at 0."""
        numbers = self._label_numbers(label)
        if not numbers or numbers[0] == 0:
            return ""
        return (
            f" The label holds the numbers {numbers[0]} to {numbers[-1]}. To make classes of them,"
            f" build again with `label.classes`: {advice.for_classes(label, numbers)}."
        )

    def split(self, name: str) -> SplitEntry:
        """Returns the split with this name, or raises a ConfigError."""
        return _entry("split", name, self.manifest.splits)

    def feature(self, name: str) -> StoredFeature:
        """Returns the feature with this name, or raises a ConfigError."""
        return _entry("feature", name, self.manifest.features)

    def ops(self, name: str) -> list[tuple[Op, FittedValues]]:
        """Returns a feature's ops, each with its fitted values."""
        feature = _entry("feature", name, self.described.features)
        return feature.fitted_ops(name, self.path(f"{layout.GRAPH}/assets"))

    def check_size(self, shard: ShardEntry) -> None:
        """Raises a DataError if a shard is missing or cut short."""
        path = self.path(shard.path)
        try:
            size = tf.io.gfile.stat(path).length
        except tf.errors.NotFoundError:
            raise DataError(f"The shard {path} is missing.") from None
        if size != shard.bytes:
            raise DataError(f"The shard {path} is damaged: {size:,} bytes, not {shard.bytes:,}.")

    @contextlib.contextmanager
    def unreplaced(self) -> Iterator[None]:
        """Raises a DataError after the block if another build has replaced the output.

        That error takes the place of any error from the block.
        """
        try:
            yield
        finally:
            if self._id_file:
                self._checked_id(self._id_file)

    def guard(self) -> Callable[[Tensor], Tensor]:
        """Returns a function that adds the check of `unreplaced` to a `tf.data.Dataset`.

        The check runs before the dataset's first record and after its last.
        """
        if not (name := self._id_file):
            return lambda records: records
        expected = tf.strings.to_hash_bucket_fast(self._checked_id(name), _ALL_HASHES)

        def check(path: Tensor) -> Tensor:
            actual = tf.strings.to_hash_bucket_fast(tf.io.read_file(path), _ALL_HASHES)
            with tf.control_dependencies([tf.Assert(actual == expected, [self._replaced])]):
                return tf.constant(False)

        def guarded(records: Tensor) -> Tensor:
            no_records = tf.data.Dataset.from_tensors(self.path(name)).filter(check)
            return no_records.concatenate(records).concatenate(no_records)

        return guarded

    def _label_numbers(self, label: str) -> list[int]:
        """Returns the values of a label that is stored as small whole numbers."""
        if self.feature(label).fitted.get("classes"):
            return []
        counts = [self.manifest.class_counts(label, split) for split in self.manifest.splits]
        return sorted({int(name) for by_class in counts for name in by_class})

    @functools.cached_property
    def _manifest_file(self) -> bytes:
        return self._stored(layout.MANIFEST)

    @functools.cached_property
    def _id_file(self) -> str | None:
        """The name of a file that every new build replaces, and that no append changes."""
        names = layout.BUILD_ID, f"{layout.GRAPH}/saved_model.pb"
        listed = [name for name in names if name in self.manifest.files]
        if self._mirror or not listed:
            return next(iter(listed), None)
        return listed[0] if tf.io.gfile.exists(self.path(listed[0])) else None

    @property
    def _replaced(self) -> str:
        return (
            f"{self.folder} has been replaced by another build since it was opened. Open it again."
        )

    def _checked_id(self, name: str) -> bytes:
        content = self._stored(name)
        if hashlib.sha256(content).hexdigest() != self.manifest.files[name].sha256:
            raise DataError(self._replaced)
        return content

    def _read(self, name: str) -> bytes:
        with self.unreplaced():
            return self._stored(name)

    def _stored(self, name: str) -> bytes:
        try:
            if self._mirror:
                return self._mirror.read(name)
            with tf.io.gfile.GFile(self.path(name), "rb") as file:
                return file.read()
        except (tf.errors.NotFoundError, FileNotFoundError):
            raise DataError(
                f"{self.folder} has no {name}, so it is not a complete output."
            ) from None
        except tf.errors.UnimplementedError:
            raise DataError(f"TensorFlow cannot read {self.folder}. Copy it to a disk.") from None


def _entry(kind: str, name: str, entries: Mapping[str, _Entry]) -> _Entry:
    if name not in entries:
        raise ConfigError(f"There is no {kind} {name!r}. {suggest(str(name), entries)}")
    return entries[name]
