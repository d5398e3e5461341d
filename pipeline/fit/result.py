"""The result of the stage Fit: a staged graph, of which each worker loads one copy."""

import functools
import math
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
from apache_beam.utils.shared import Shared

from pipeline.errors import DataError
from pipeline.fit import beside_graph
from pipeline.messages.findings import Finding
from pipeline.output import layout, linked_files
from pipeline.output.linked_files import Linked
from pipeline.output.manifest import Baseline
from pipeline.output.publish.staging import StagedFile
from pipeline.plan.context import GraphContext
from pipeline.plan.plan import Plan
from pipeline.plan.precision import Precision
from pipeline.runtime import storage
from pipeline.runtime.scratch import Blob
from transforms.columns import tensors
from transforms.columns.raw_column import raw_table
from transforms.columns.tensors import Values
from transforms.features.dag import NodeId
from transforms.features.stored import StoredFeature
from transforms.fitting import FittedValues
from transforms.graph import schemas
from transforms.graph.loading import SavedGraph, required_modules
from transforms.graph.out_of_fold import OutOfFold
from transforms.lazy import tf

_BATCH_ROWS, _BATCH_VALUES = 2**16, 2**22
_USUAL_LENGTH = 64

_loaded_graph = Shared()
"""Holds this process's one copy of the graph."""


@dataclass(frozen=True)
class Fitted:
    """A graph in the staging folder.

    Attributes:
        features: The graph's outputs for one row, with their fitted values.
        stored: The features of one record, as the manifest lists them.
        requires: The modules that define the graph's ops, beside TensorFlow.
        linked_files: The list of the models and modules that the graph was made of, if any.
        precision: How wide the graph's inputs are.
        from_function: The features that a user's function makes.
        carried: The column that each further key of the records holds as it is.
        findings: The findings of fitting that the config allows.
        baseline: What train looked like, if the graph was fitted by an earlier run.
        out_of_fold: The fitted values of the nodes that train's out-of-fold features depend on.
    """

    files: list[StagedFile]
    features: dict[str, StoredFeature]
    stored: dict[str, StoredFeature]
    requires: list[str]
    linked_files: list[Blob]
    precision: Precision
    from_function: frozenset[str]
    carried: Mapping[str, str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    baseline: Baseline | None = None
    out_of_fold: Mapping[NodeId, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def folder(self) -> str:
        """The folder in which the graph's files are staged."""
        return self.files[0].location.removesuffix(f"/{self.files[0].path}")

    @functools.cached_property
    def batch_rows(self) -> int:
        """How many rows to transform at once, so that wide features do not take much memory."""
        shapes = [feature.shape for feature in self.features.values()]
        width = sum(math.prod(size or _USUAL_LENGTH for size in shape) for shape in shapes)
        return max(1, min(_BATCH_ROWS, _BATCH_VALUES // width))

    def graph(self) -> SavedGraph:
        """Returns this worker's copy of the graph."""

        def load() -> SavedGraph:
            copy = Path(tempfile.mkdtemp())  # TensorFlow cannot read every store that Beam can.
            storage.copy_tree(storage.join(self.folder, layout.GRAPH), str(copy / layout.GRAPH))
            return _open(copy, self.requires)

        return _loaded_graph.acquire(load, self.folder)

    def transform(
        self, split: str, context: GraphContext
    ) -> Callable[[pa.Table], dict[str, Values]]:
        """Returns the function that makes the stored features of a split's parsed rows."""
        plan, graph = context.plan.with_precision(self.precision), self.graph()

        def apply(rows: pa.Table) -> dict[str, Values]:
            try:
                features = graph.apply(
                    raw_table(rows, plan.inputs), once_each=not self.from_function
                )
            except tf.errors.InvalidArgumentError as error:
                if not self.from_function:
                    raise
                raise DataError(_function_fault(error.message)) from None
            return beside_graph.added_to(features, rows, self.carried, plan)

        if split != plan.train or not self.out_of_fold:
            return apply
        nodes = self.out_of_fold.items()
        fitted = {node: FittedValues(node[0], values, graph.assets) for node, values in nodes}
        out_of_fold = OutOfFold(plan.dag, fitted)
        return lambda rows: apply(rows) | out_of_fold(rows)


def stage_graph(
    folder: Path,
    context: GraphContext,
    precision: Precision,
    known: Mapping[str, StoredFeature],
    linked: Linked,
) -> Fitted:
    """Adds the schemas to the graph in a temporary folder, and stages the folder's files.

    Args:
        folder: The temporary folder. It is deleted when the loaded graph is released.
        known: Descriptions of features. Their types and shapes are taken from the graph.
    """
    plan, requires = context.plan.with_precision(precision), required_modules(folder / layout.GRAPH)
    graph = _open(folder, requires)
    features = {}
    for name in _computable(graph, known, plan):
        feature = known.get(name, StoredFeature.blank())
        targets = _targets(name, feature.columns or graph.sources[name], plan)
        features[name] = feature.model_copy(
            update=_form(graph.outputs[name]) | {"targets": targets}
        )
    undeclared = frozenset(name for name, feature in features.items() if not feature.columns)
    carried = {} if plan.config.scores else beside_graph.carried_names(plan, features)
    features |= beside_graph.features(plan, carried)
    stored = plan.shape.layout(
        features,
        plan.config.targets,
        plan.encoding,
        columns_of=lambda name: features[name].columns or graph.sources.get(name, ()),
    )
    if plan.shape.gathers and not plan.encoding.has_steps:
        schemas.describe_groups(stored, folder)
    else:
        schemas.describe_records(features, folder)
    if not (folder / "metadata").exists():
        schemas.write_raw(plan.inputs, folder)
    staged, files = context.destination.put_tree(str(folder))
    _loaded_graph.acquire(lambda: graph, staged)
    listed = [context.scratch.put_bytes(linked_files.lines(linked))] if linked else []
    from_function = undeclared if plan.config.preprocessing_fn else frozenset()
    return Fitted(files, features, stored, requires, listed, precision, from_function, carried)


def release_graph() -> None:
    """Releases the loaded graph and its temporary files.

    Beam's `Shared` keeps only the latest object alive, so acquiring another one frees the graph.
    """
    Shared().acquire(set)


def _function_fault(message: str) -> str:
    if "not right-ragged" in message:
        return (
            "preprocessing_fn: a sparse output is stored as a list, so it can have no gaps in a"
            " row. Return its indices and its values as two lists, or make it dense."
        )
    return f"preprocessing_fn fails on some rows: {message.strip()[-500:]}"


def _open(folder: Path, requires: list[str]) -> SavedGraph:
    graph = SavedGraph(str(folder / layout.GRAPH), requires)
    weakref.finalize(graph, shutil.rmtree, folder, ignore_errors=True)
    return graph


def _computable(graph: SavedGraph, known: Mapping[str, StoredFeature], plan: Plan) -> list[str]:
    """Returns the graph's outputs that this job can compute.

    New data for an earlier graph may lack labels, and then has no weight either.
    """
    targets = set(plan.config.targets.names)
    names = graph.outputs_of(plan.columns)
    return [name for name in names if name not in known or set(known[name].targets) <= targets]


def _targets(name: str, columns: Collection[str], plan: Plan) -> list[str]:
    """Returns the labels and the weight that a feature of some columns is, or depends on."""
    lineage = {source for column in columns for source in plan.columns[column].lineage}
    labels = [
        label.name for label in plan.labels if label.name == name or label.column.name in lineage
    ]
    return [*labels, name] if name == plan.config.weight else labels


def _form(spec: Any) -> dict[str, Any]:
    is_sparse = isinstance(spec, tf.SparseTensorSpec)
    shape = [None] if is_sparse else tensors.shape_of(spec)
    return {"dtype": spec.dtype.name, "shape": shape, "sparse": is_sparse, "steps": False}
