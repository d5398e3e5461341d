"""Stages the graph as a SavedModel for TensorFlow Serving."""

import tempfile

from pipeline.context import Context
from pipeline.fit.result import Fitted
from pipeline.output import layout
from pipeline.output.staging import StagedFile
from pipeline.runtime import storage
from transforms import serving


def stage_serving(fitted: Fitted, context: Context) -> list[StagedFile]:
    """Returns the model's files. It leaves out the label, and there is none if that is all."""
    graph, plan = fitted.graph(context), context.plan
    given = set(plan.columns) - {plan.label.column.name if plan.label else None}
    features = {name: fitted.features[name] for name in graph.outputs_of(given)}
    if not features:
        return []
    with tempfile.TemporaryDirectory() as folder:
        serving.save(graph, plan.columns, features, storage.join(folder, layout.SERVING))
        return context.staging.put_tree(folder)[1]
