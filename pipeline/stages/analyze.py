"""Fits a user's own function, with tf.Transform's analyzers."""

import os
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline import arrays, storage
from pipeline.errors import ConfigError
from pipeline.stages import graph
from pipeline.stages.context import Context
from pipeline.stages.nesting import own_rows
from pipeline.stages.shuffle import Bucket
from transforms import schemas
from transforms.columns import RawColumn
from transforms.tensors import as_bits
from transforms.user import UserFunction

_BATCH_ROWS = 10_000
_ARROW_TYPES = {"float32": pa.float32(), "int64": pa.int64(), "string": pa.large_binary()}


class Analyze(beam.PTransform):
    """Turns buckets into the `Graph` of the function, fitted on train's."""

    def __init__(self, context: Context, function: UserFunction) -> None:
        super().__init__()
        self._context, self._function = context, function

    def expand(self, buckets: beam.PCollection) -> beam.PCollection:
        import tensorflow_transform.beam as tft_beam
        from tfx_bsl.public.tfxio import TensorAdapterConfig

        context, columns = self._context, self._function.columns
        if (scratch := storage.join(context.spool.folder, "analysis")).startswith("s3://"):
            raise ConfigError("tf.Transform cannot work on S3. Give `--temp_location` elsewhere.")
        tensors = schemas.raw_schema(columns).tensor_representation_group[""].tensor_representation
        adapter = TensorAdapterConfig(_schema(columns), dict(tensors))
        batches = buckets | beam.FlatMap(train_batches, context)
        try:
            with tft_beam.Context(temp_dir=scratch):
                fitted = (batches, adapter) | tft_beam.AnalyzeDataset(self._function)
        except Exception as error:
            raise ConfigError(_explain(error, self._function)) from error
        target = storage.join(scratch, "result")
        return fitted | tft_beam.WriteTransformFn(target) | beam.Map(collect, target, context)


def train_batches(bucket: Bucket, context: Context) -> Iterator[pa.RecordBatch]:
    """Yields train's rows as tfx-bsl has them, with every value in a list."""
    if bucket.split != context.plan.train:
        return
    table, schema = own_rows(bucket.parcel.table()), _schema(context.plan.inputs)
    for start in range(0, len(table), _BATCH_ROWS):
        rows = table[start : start + _BATCH_ROWS]
        yield pa.record_batch([_listed(rows[one.name], one.type) for one in schema], schema)


def collect(_: Any, written: str, context: Context) -> graph.Graph:
    storage.copy_tree(written, folder := tempfile.mkdtemp())
    return graph.stage(Path(folder), context, {}, [])


def _schema(columns: Sequence[RawColumn]) -> pa.Schema:
    return pa.schema({one.name: pa.large_list(_ARROW_TYPES[one.dtype]) for one in columns})


def _listed(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    is_list = arrays.is_list(column.type)
    items, bounds = (
        arrays.unlisted(column) if is_list else (arrays.flat(column), np.arange(len(column) + 1))
    )
    return pa.LargeListArray.from_arrays(bounds, as_bits(items).cast(kind.value_type))


def _explain(error: Exception, function: UserFunction) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == function.path]
    where = os.path.basename(function.path) + (f", line {lines[-1]}" if lines else "")
    return f"preprocessing_fn ({where}): {type(error).__name__}: {str(error).strip()[:1000]}"
