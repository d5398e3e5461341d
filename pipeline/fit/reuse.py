"""Takes the graph of an earlier output, instead of fitting one."""

import dataclasses
import tempfile
from pathlib import Path

from pipeline.checks.stage import CheckResult
from pipeline.fit.result import Fitted, stage_graph
from pipeline.output import layout
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.context import GraphContext
from pipeline.runtime import storage


def reuse(check_result: CheckResult, context: GraphContext, base: BaseOutput) -> Fitted:
    """Stages a copy of an earlier output's graph."""
    folder = tempfile.mkdtemp()
    for name in layout.GRAPH_FOLDERS:
        storage.copy_tree(storage.join(base.folder, name), storage.join(folder, name))
    staged = stage_graph(
        Path(folder), context, check_result.precision, base.manifest.features, [], {}
    )
    return dataclasses.replace(staged, baseline=base.manifest.baseline)
