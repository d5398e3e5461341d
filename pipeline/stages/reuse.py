"""Takes the graph of an earlier output, instead of fitting one."""

import tempfile
from pathlib import Path

from pipeline import storage
from pipeline.output import layout, swap
from pipeline.stages import graph
from pipeline.stages.census import Census
from pipeline.stages.context import Context


def reuse(_: Census, context: Context, earlier: str) -> graph.Graph:
    folder = tempfile.mkdtemp()
    for name in layout.GRAPH_FOLDERS:
        storage.copy_tree(storage.join(earlier, name), storage.join(folder, name))
    details = {
        name: {key: value for key, value in feature.items() if key != "steps"}
        for name, feature in swap.finished(earlier)["features"].items()
    }
    return graph.stage(Path(folder), context, details, [])
