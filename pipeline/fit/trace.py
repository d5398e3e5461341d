"""Saves declared features, once they are fitted, as a tf.Transform graph."""

import contextlib
import functools
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.context import Context
from pipeline.errors import ConfigError
from pipeline.fit.result import Fitted, stage_graph
from pipeline.fit.state import FitState
from pipeline.fit.user_function import AnalyzedFunction
from pipeline.output import layout
from pipeline.runtime import progress
from transforms.graph import preprocess
from transforms.saved import tracing
from transforms.saved.loading import SavedGraph, required_modules
from transforms.stored import described


def trace(state: FitState, context: Context, function: AnalyzedFunction | None = None) -> Fitted:
    """Traces the DAG with its fitted values as constants, and stages the result.

    Args:
        function: The user's own, whose graph becomes a part of this one.
    """
    progress.advance("Saving the graph", 0, 1)
    plan, dag, folder = context.plan, context.plan.dag, Path(tempfile.mkdtemp())
    assets = folder / layout.GRAPH / "assets"
    assets.mkdir(parents=True)
    fitted = state.values_of(dag.nodes, assets)
    declared = functools.partial(
        preprocess, features=dag.in_order, fitted=fitted, withheld=plan.label_columns
    )
    with contextlib.ExitStack() as stack:
        included = stack.enter_context(_loaded(function, assets)) if function else None
        tracing.trace(declared, plan.inputs, folder, included)
    known = {
        name: entry
        for feature in dag.features.values()
        for name, entry in described(feature, fitted).items()
    }
    warnings = dict.fromkeys(text for node in dag.nodes for text in state.fits[node.id].warnings)
    linked = {**state.files, **(function.modules if function else {})}
    staged = stage_graph(folder, context, known, list(warnings), linked)
    nodes = [node for feature in dag.supervised for node in feature.all_nodes]
    return replace(staged, out_of_fold={node.id: fitted[node.id].values for node in nodes})


@contextlib.contextmanager
def _loaded(function: AnalyzedFunction, assets: Path) -> Iterator[SavedGraph]:
    """Opens the function's graph, and copies its vocabularies beside the declared ones."""
    copy = function.local_copy()
    graph = copy / layout.GRAPH
    try:
        for file in sorted(graph.glob("assets/*")):
            if (assets / file.name).exists():
                raise ConfigError(
                    f"preprocessing_fn: its vocabulary {file.name!r} has the name of a feature's."
                    " Give it another `vocab_filename`."
                )
            shutil.copy(file, assets)
        yield SavedGraph(str(graph), required_modules(graph))
    finally:
        shutil.rmtree(copy)
