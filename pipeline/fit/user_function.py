"""Fits a user's own function, with tf.Transform's analyzers."""

import dataclasses
import math
import os
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline.checks import missing_ints
from pipeline.checks.labels import readers_in_function
from pipeline.checks.stage import CheckResult
from pipeline.errors import ConfigError
from pipeline.fit.result import Fitted, stage_graph
from pipeline.output.linked_files import Linked
from pipeline.plan.context import GraphContext
from pipeline.prepare.result import Bucket, Prepared
from pipeline.runtime import beam_internals, checked, storage
from pipeline.runtime.storage import contents
from transforms.columns import arrays
from transforms.columns.raw_column import RawColumn, raw_table
from transforms.columns.tensors import as_bits
from transforms.graph import schemas
from transforms.graph.user_function import UserFunction

_BATCH_ROWS = 10_000
_ARROW_TYPES = {"float32": pa.float32(), "int64": pa.int64(), "string": pa.large_binary()}


@dataclass(frozen=True)
class AnalyzedFunction:
    """The folder into which tf.Transform has written the analyzed `preprocessing_fn`.

    Attributes:
        modules: The user's modules that the function may have imported, as they were at tracing.
    """

    folder: str
    modules: Linked

    def local_copy(self) -> Path:
        """Returns a new temporary folder with the same files."""
        copy = tempfile.mkdtemp()
        storage.copy_tree(self.folder, copy)
        return Path(copy)


class AnalyzeFunction(beam.PTransform):
    """Turns one `Prepared` into one `AnalyzedFunction`."""

    def __init__(self, context: GraphContext, function: UserFunction) -> None:
        super().__init__()
        self._context, self._function = context, function

    def expand(self, prepared: beam.PCollection) -> beam.PCollection:
        import tensorflow_transform.beam as tft_beam
        from tfx_bsl.public.tfxio import TensorAdapterConfig

        context, columns = self._context, self._context.plan.inputs
        scratch = storage.join(context.scratch.folder, "analysis")
        if scratch.startswith("s3://"):
            raise ConfigError("tf.Transform cannot work on S3. Give `--temp_location` elsewhere.")
        tensors = schemas.raw_schema(columns).tensor_representation_group[""].tensor_representation
        adapter = TensorAdapterConfig(_schema(columns), dict(tensors))
        buckets = (
            prepared | checked.Start() | checked.FlatMap(_train_buckets, context) | checked.Spread()
        )
        sent = buckets | checked.Map(_count_batches, context) | checked.Combine(sum)
        # A runner keeps what passes between its stages, and the local one does so in memory. This
        # side input ends a stage at the buckets, so that each pass can make its own batches.
        batches = buckets | checked.FlatMap(train_batches, context, sent)
        try:
            with tft_beam.Context(temp_dir=scratch, use_deep_copy_optimization=True):
                fitted = (batches | checked.Values(), adapter) | tft_beam.AnalyzeDataset(
                    self._function
                )
        except Exception as error:
            raise ConfigError(_explain(error, self._function)) from error
        seen = [
            outputs | f"Count pass {number}" >> beam.combiners.Count.Globally()
            for number, outputs in enumerate(beam_internals.analysis_passes(fitted[0]))
        ]
        target = storage.join(scratch, "result")
        modules = contents.states_of(self._function.own_modules())
        written = fitted | tft_beam.WriteTransformFn(target)
        return written | checked.Apply(collect, AnalyzedFunction(target, modules), sent, *seen)


def train_batches(bucket: Bucket, context: GraphContext, _after: int) -> Iterator[pa.RecordBatch]:
    """Yields a bucket's rows as tfx-bsl's record batches, which hold every value in a list.

    The last argument is a side input that is only waited for.
    """
    table = context.plan.shape.each_row_once(bucket.read())
    table, schema = raw_table(table, context.plan.inputs), _schema(context.plan.inputs)
    for start in range(0, len(table), _BATCH_ROWS):
        rows = table[start : start + _BATCH_ROWS]
        yield pa.record_batch([_listed(rows[field.name], field.type) for field in schema], schema)


def collect(_: Any, written: AnalyzedFunction, sent: int, *seen: int) -> AnalyzedFunction:
    """Returns `written`, or raises unless each analysis pass has seen all `sent` batches."""
    for number, batches in enumerate(seen, 1):
        if batches != sent:
            counts = f"saw {batches:,} batches of {sent:,}"
            raise checked.lost(f"rows of train in pass {number} of fitting, which {counts}")
    return written


def stage_function(
    analyzed: AnalyzedFunction, context: GraphContext, check_result: CheckResult
) -> Fitted:
    """Stages the function's graph as it is, for a config that declares no features of its own."""
    return stage_graph(analyzed.local_copy(), context, check_result.precision, {}, analyzed.modules)


def check_function(fitted: Fitted, context: GraphContext, check_result: CheckResult) -> Fitted:
    """Stops the job for what only the function's graph shows, such as that it reads a label."""
    plan, with_gaps = context.plan, check_result.with_gaps
    findings = (
        list(readers_in_function(plan, fitted.features)) if context.graph_source.is_fitted else []
    )
    if with_gaps:
        findings += missing_ints.in_function(plan, fitted.graph(), fitted.features, with_gaps)
    allowed = plan.config.checks.passed(findings)
    return dataclasses.replace(fitted, findings=(*fitted.findings, *allowed))


def _count_batches(bucket: Bucket, context: GraphContext) -> int:
    return math.ceil(len(context.plan.shape.each_row_once(bucket.read())) / _BATCH_ROWS)


def _train_buckets(prepared: Prepared, context: GraphContext) -> list[Bucket]:
    return prepared.shuffled[context.plan.train]


def _schema(columns: Sequence[RawColumn]) -> pa.Schema:
    return pa.schema(
        {column.name: pa.large_list(_ARROW_TYPES[column.type.dtype]) for column in columns}
    )


def _listed(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    if arrays.is_list(column.type):
        items, bounds = arrays.unlisted(column)
    else:
        items, bounds = arrays.flat(column), np.arange(len(column) + 1)
    return pa.LargeListArray.from_arrays(bounds, as_bits(items).cast(kind.value_type))


def _explain(error: Exception, function: UserFunction) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == function.path]
    where = os.path.basename(function.path) + (f", line {lines[-1]}" if lines else "")
    return f"preprocessing_fn ({where}): {type(error).__name__}: {str(error).strip()[:1000]}"
