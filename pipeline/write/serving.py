"""Stages the graph as a SavedModel for TensorFlow Serving."""

import io
import tempfile

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.fit.result import Fitted
from pipeline.output import layout
from pipeline.output.publish.staging import StagedFile
from pipeline.plan import request_rules
from pipeline.plan.context import GraphContext
from pipeline.prepare.joining.side_rows import KEY
from pipeline.prepare.result import Prepared
from pipeline.runtime import storage
from transforms.serving import signatures
from transforms.serving.lookups import Lookup


def stage_serving(fitted: Fitted, context: GraphContext, prepared: Prepared) -> list[StagedFile]:
    """Stages the model and its side tables, and returns their files.

    The model leaves out the labels. No model is saved if that leaves no feature.
    """
    graph, plan = fitted.graph(), context.plan.with_precision(fitted.precision)
    numbers = [number for number, join in enumerate(plan.config.join) if join.serving == "lookup"]
    files, lookups = [], []
    for number, blob in zip(numbers, prepared.lookups, strict=True):
        side, file = plan.side_tables[number], io.BytesIO()
        table, columns = blob.table(), [plan.columns[name] for name in side.join.added]
        rows = pa.table(
            {
                KEY: table[KEY],
                **{column.name: column.to_raw(table[column.name]) for column in columns},
            }
        )
        pq.write_table(rows.rename_columns({KEY: ""}), file)
        files.append(context.destination.put(layout.LOOKUP.format(number), file.getvalue()))
        lookups.append(
            Lookup(side.ours.key, rows, columns, rejects=side.join.unmatched == "reject")
        )
    features = signatures.servable(graph, fitted.features, plan.label_columns)
    if not features:
        return files
    with tempfile.TemporaryDirectory() as folder:
        path = storage.join(folder, layout.SERVING)
        with_gaps = prepared.row_counts.lists_with_gaps
        rules = request_rules.of(plan.config, plan.tokenized_columns, with_gaps)
        signatures.save(graph, plan.columns, features, path, rules, lookups)
        return files + context.destination.put_tree(folder)[1]
