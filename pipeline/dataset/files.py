"""An output's files, read with TensorFlow and without Beam."""

import functools
import posixpath
from collections.abc import Mapping
from typing import Any

from pipeline.config import loading
from pipeline.errors import ConfigError, DataError
from pipeline.output import layout
from pipeline.output import manifest as manifests
from pipeline.plan import Plan
from transforms.fitting import Fitted
from transforms.lazy import tf
from transforms.options import suggest
from transforms.saved import SavedGraph


class Files:
    """Reads each part of an output when it is first asked for."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def path(self, name: str) -> str:
        return posixpath.join(self.folder, name)

    @functools.cached_property
    def manifest(self) -> manifests.Manifest:
        return manifests.loads(self._read(layout.MANIFEST), self.path(layout.MANIFEST))

    @functools.cached_property
    def plan(self) -> Plan:
        settings = loading.parse_yaml(self._read(layout.CONFIG), self.path(layout.CONFIG))
        return Plan.of(loading.validate(settings))

    @functools.cached_property
    def graph(self) -> SavedGraph:
        return SavedGraph(self.path(layout.GRAPH), self.manifest["requires"])

    @property
    def label(self) -> str | None:
        return (self.manifest["label"] or {}).get("feature")

    @property
    def classes(self) -> list[str] | None:
        """The label's class names by id. A whole number from 0 up stands for itself."""
        if not self.label:
            return None
        if classes := self.feature(self.label)["fitted"].get("classes"):
            return list(classes)
        ids = [
            int(name)
            for split in self.manifest["splits"].values()
            for name in split.get("classes", ())
        ]
        return [str(index) for index in range(max(ids) + 1)] if ids and min(ids) >= 0 else None

    def split(self, name: str) -> Mapping[str, Any]:
        return _entry("split", name, self.manifest["splits"])

    def feature(self, name: str) -> Mapping[str, Any]:
        return _entry("feature", name, self.manifest["features"])

    def fitted(self, name: str) -> Fitted:
        return Fitted(name, self.feature(name)["fitted"], self.path(f"{layout.GRAPH}/assets"))

    def check_size(self, shard: Mapping[str, Any]) -> None:
        path = self.path(shard["path"])
        try:
            size = tf.io.gfile.stat(path).length
        except tf.errors.NotFoundError:
            raise DataError(f"The shard {path} is missing.") from None
        if size != shard["bytes"]:
            raise DataError(f"The shard {path} is damaged: {size:,} bytes, not {shard['bytes']:,}.")

    def _read(self, name: str) -> bytes:
        try:
            with tf.io.gfile.GFile(self.path(name), "rb") as file:
                return file.read()
        except tf.errors.NotFoundError:
            raise DataError(
                f"{self.folder} has no {name}, so it is not a complete output."
            ) from None
        except tf.errors.UnimplementedError:
            raise DataError(f"TensorFlow cannot read {self.folder}. Copy it to a disk.") from None


def _entry(kind: str, name: str, entries: Mapping[str, Any]) -> Mapping[str, Any]:
    if name not in entries:
        raise ConfigError(f"There is no {kind} {name!r}. {suggest(str(name), entries)}")
    return entries[name]
