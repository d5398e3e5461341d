"""Stages the graph as a SavedModel for TensorFlow Serving."""

import io
import tempfile

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.fit.result import Fitted
from pipeline.output import layout
from pipeline.output.publish.staging import StagedFile
from pipeline.plan.context import GraphContext
from pipeline.prepare.joining.side_rows import KEY
from pipeline.prepare.result import Prepared
from pipeline.runtime import storage
from transforms.serving import signatures
from transforms.serving.lookups import Lookup


def stage_serving(fitted: Fitted, context: GraphContext, prepared: Prepared) -> list[StagedFile]:
    """Returns the files of the model and of its side tables.

    The model leaves out the labels, and there is none if those are all.
    """
    graph, plan = fitted.graph(), context.plan.with_precision(fitted.precision)
    numbers = [number for number, one in enumerate(plan.config.join) if one.serving == "lookup"]
    files, lookups = [], []
    for number, blob in zip(numbers, prepared.lookups, strict=True):
        side, file = plan.side_tables[number], io.BytesIO()
        table, columns = blob.table(), [plan.columns[name] for name in side.join.added]
        rows = pa.table(
            {KEY: table[KEY], **{one.name: one.to_raw(table[one.name]) for one in columns}}
        )
        pq.write_table(rows.rename_columns({KEY: ""}), file)
        files.append(context.destination.put(layout.LOOKUP.format(number), file.getvalue()))
        lookups.append(Lookup(side.ours.key, rows, columns))
    features = signatures.servable(graph, fitted.features, plan.label_columns)
    if not features:
        return files
    with tempfile.TemporaryDirectory() as folder:
        path = storage.join(folder, layout.SERVING)
        signatures.save(graph, plan.columns, features, path, side_tables=lookups)
        return files + context.destination.put_tree(folder)[1]
