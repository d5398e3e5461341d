"""The staged graph, and each worker's loaded copy of it."""

import functools
import math
import tempfile
import threading
from dataclasses import dataclass
from typing import Any

from pipeline import storage
from pipeline.output.staging import StagedFile
from transforms.saved import SavedGraph

_BATCH_ROWS, _BATCH_VALUES = 2**14, 2**22

_loading = threading.Lock()


@dataclass(frozen=True)
class Graph:
    """A graph in the staging folder.

    Attributes:
        features: The manifest's entry for each stored feature.
    """

    folder: str
    files: list[StagedFile]
    features: dict[str, dict[str, Any]]
    warnings: list[str]

    @property
    def batch_rows(self) -> int:
        """How many rows to transform at once, so that wide features do not take much memory."""
        width = sum(
            math.prod(size or 64 for size in one["shape"]) for one in self.features.values()
        )
        return max(1, min(_BATCH_ROWS, _BATCH_VALUES // width))

    def load(self) -> SavedGraph:
        with _loading:
            return _load(storage.join(self.folder, "transform_fn"))


@functools.lru_cache(maxsize=1)
def _load(path: str) -> SavedGraph:
    if storage.is_local(path):
        return SavedGraph(path)
    with tempfile.TemporaryDirectory() as copy:  # TensorFlow cannot read every store that Beam can.
        storage.copy_tree(path, copy)
        return SavedGraph(copy)
