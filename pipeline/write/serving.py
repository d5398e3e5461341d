"""Stages the graph as a SavedModel for TensorFlow Serving."""

import tempfile

from pipeline.context import Context
from pipeline.fit.result import Fitted
from pipeline.output import layout
from pipeline.output.staging import StagedFile
from pipeline.runtime import storage
from transforms import serving


def stage_serving(fitted: Fitted, context: Context) -> list[StagedFile]:
    """Returns the model's files. It leaves out the labels, and there is none if those are all."""
    graph, plan = fitted.graph(context), context.plan
    features = serving.servable(graph, fitted.features, plan.label_columns)
    if not features:
        return []
    with tempfile.TemporaryDirectory() as folder:
        serving.save(graph, plan.columns, features, storage.join(folder, layout.SERVING))
        return context.staging.put_tree(folder)[1]
