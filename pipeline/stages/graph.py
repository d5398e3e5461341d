"""The staged graph, and each worker's loaded copy of it."""

import functools
import math
import shutil
import tempfile
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline import storage
from pipeline.output import layout
from pipeline.output.staging import StagedFile
from pipeline.stages import assembly
from pipeline.stages.context import Context
from transforms import schemas, serving, tensors
from transforms.lazy import tf
from transforms.saved import SavedGraph

_BATCH_ROWS, _BATCH_VALUES = 2**16, 2**22

_loading = threading.Lock()
_loaded: dict[str, SavedGraph] = {}


@dataclass(frozen=True)
class Graph:
    """A graph in the staging folder.

    Attributes:
        features: What it gives for a row, in the manifest's terms.
        stored: The manifest's entry for each feature of a record.
        requires: The modules that define its ops, beside TensorFlow.
    """

    folder: str
    files: list[StagedFile]
    features: dict[str, dict[str, Any]]
    stored: dict[str, dict[str, Any]]
    requires: list[str]
    warnings: list[str]

    @functools.cached_property
    def batch_rows(self) -> int:
        """How many rows to transform at once, so that wide features do not take much memory."""
        shapes = [feature["shape"] for feature in self.features.values()]
        width = sum(math.prod(size or 64 for size in shape) for shape in shapes)
        return max(1, min(_BATCH_ROWS, _BATCH_VALUES // width))

    def load(self) -> SavedGraph:
        with _loading:
            if self.folder not in _loaded:
                # TensorFlow cannot read every store that Beam can.
                copy = tempfile.mkdtemp()
                storage.copy_tree(storage.join(self.folder, layout.GRAPH), f"{copy}/{layout.GRAPH}")
                _keep(self.folder, _open(Path(copy), self.requires))
            return _loaded[self.folder]


def stage(
    folder: Path, context: Context, details: Mapping[str, Mapping[str, Any]], warnings: list[str]
) -> Graph:
    """Adds the schemas to the graph in a temporary folder, which it takes over, and stages it.

    Args:
        details: What is known of features beside their type and shape.
    """
    plan, requires = context.plan, _requirements(folder)
    saved = _open(folder, requires)
    features = {
        name: {"fitted": {}, **details.get(name, {}), **_form(saved.outputs[name])}
        for name in saved.outputs_of(plan.columns)
    }
    stored = assembly.layout(
        features, plan, lambda name: features[name].get("columns") or saved.sources[name]
    )
    if plan.config.grouping and plan.config.output.format == "example":
        schemas.describe_groups(stored, folder)
    else:
        schemas.describe_records(features, folder)
    if not (folder / "metadata").exists():
        schemas.write_raw(plan.inputs, folder)
    staged, files = context.staging.put_tree(str(folder))
    with _loading:
        _keep(staged, saved)
    return Graph(staged, files, features, stored, requires, warnings)


def stage_serving(graph: Graph, context: Context) -> list[StagedFile]:
    """Stages the graph as a SavedModel for TensorFlow Serving, without the label."""
    saved, label = graph.load(), context.plan.label
    given = [name for name in context.plan.columns if not label or name != label.column.name]
    if not (features := saved.outputs_of(given)):
        return []
    with tempfile.TemporaryDirectory() as folder:
        entries = {name: graph.features[name] for name in features}
        serving.save(saved, context.plan.columns, entries, storage.join(folder, layout.SERVING))
        return context.staging.put_tree(folder)[1]


def _open(folder: Path, requires: list[str]) -> SavedGraph:
    saved = SavedGraph(str(folder / layout.GRAPH), requires)
    weakref.finalize(saved, shutil.rmtree, folder, ignore_errors=True)
    return saved


def _keep(folder: str, saved: SavedGraph) -> None:
    _loaded.clear()
    _loaded[folder] = saved


def release() -> None:
    """Lets go of the loaded graph and its temporary files."""
    _loaded.clear()


def _requirements(folder: Path) -> list[str]:
    """Finds tensorflow-text's ops in the graph, whoever put them there."""
    graph = (folder / layout.GRAPH / "saved_model.pb").read_bytes()
    marks = (
        b"TFText>",
        b"NormalizeUTF8",
        b"CaseFoldUTF8",
        b"SentencepieceOp",
        b"TokenizeWithOffsets",
    )
    return ["tensorflow_text"] if any(mark in graph for mark in marks) else []


def _form(values: Any) -> dict[str, Any]:
    if isinstance(values, tf.SparseTensor):
        return {"dtype": values.dtype.name, "shape": [None], "sparse": True}
    return {"dtype": values.dtype.name, "shape": tensors.shape_of(values)}
