"""Saves declared features, once they are fitted, as a tf.Transform graph."""

import tempfile
from pathlib import Path

from pipeline.context import Context
from pipeline.fit.result import Fitted, stage_graph
from pipeline.fit.state import FitState
from pipeline.output import layout
from pipeline.runtime import progress
from transforms.graph import preprocess
from transforms.saved import tracing
from transforms.stored import described


def trace(state: FitState, context: Context) -> Fitted:
    """Traces the DAG with its fitted values as constants, and stages the result."""
    progress.advance("Saving the graph", 0, 1)
    plan, dag, folder = context.plan, context.plan.dag, Path(tempfile.mkdtemp())
    assets = folder / layout.GRAPH / "assets"
    assets.mkdir(parents=True)
    fitted = state.values_of(dag.nodes, assets)
    withheld = plan.label_columns
    tracing.trace(lambda raw: preprocess(raw, dag.in_order, fitted, withheld), plan.inputs, folder)
    known = {
        name: entry
        for feature in dag.features.values()
        for name, entry in described(feature, fitted).items()
    }
    warnings = dict.fromkeys(text for node in dag.nodes for text in state.fits[node.id].warnings)
    return stage_graph(folder, context, known, list(warnings), state.files)
