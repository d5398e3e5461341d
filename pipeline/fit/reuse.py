"""Takes the graph of an earlier output, instead of fitting one."""

import tempfile
from pathlib import Path

from pipeline.checks.stage import Checked
from pipeline.context import Context
from pipeline.fit.result import Fitted, stage_graph
from pipeline.output import layout
from pipeline.output.publishing import swap
from pipeline.runtime import storage


def reuse(checked: Checked, context: Context) -> Fitted:
    """Stages a copy of the graph that `transform_from` names."""
    earlier, folder = context.plan.config.transform_from, tempfile.mkdtemp()
    assert earlier
    for name in layout.GRAPH_FOLDERS:
        storage.copy_tree(storage.join(earlier, name), storage.join(folder, name))
    return stage_graph(
        Path(folder), context, checked.precision, swap.described(earlier).features, [], {}
    )
