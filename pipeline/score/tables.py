"""Makes the table of some records' scores: the carried columns, and then the answers."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from pipeline.config.shapes.base import Records
from pipeline.fit import beside_graph
from pipeline.fit.result import Fitted
from pipeline.plan.context import GraphContext
from pipeline.plan.plan import Plan
from pipeline.score.model import Model
from transforms.columns import arrays, tensors
from transforms.columns.arrays import Ints
from transforms.columns.raw_column import RawColumn
from transforms.columns.tensors import Lists, Values
from transforms.columns.zones import SEVERAL, UTC
from transforms.features.stored import decoded
from transforms.sql.evaluating import table_with_derived

_MODEL_ROWS, _MODEL_VALUES, _USUAL_LENGTH = 4096, 2**15, 256
"""A model's activations are far larger than its inputs, so its batches are small."""


def scored(
    records: Records, model: Model | None, fitted: Fitted, context: GraphContext
) -> Iterator[pa.Table]:
    """Yields the scores of some records, a batch at a time."""
    plan = context.plan.with_precision(fitted.precision)
    transform = fitted.transform(plan.train, context)
    batch_rows = min(fitted.batch_rows, _model_rows(model, fitted)) if model else fitted.batch_rows
    for rows, bounds in plan.shape.batches(records, batch_rows):
        features = transform(rows)
        if model:
            raw = {
                name: tensors.raw_tensor(rows[name], plan.columns[name]) for name in model.columns
            }
            answers = _with_tags_unpadded(model.answers(features, raw, bounds))
            columns = {name: tensors.to_column(answers[name]) for name in sorted(answers)}
        else:
            columns = _of_graph(features, bounds, fitted, plan)
        rows = table_with_derived(rows, plan.carried)
        carried = {
            name: _for_records(_as_typed(rows[source], plan.columns[source]), bounds, source, plan)
            for name, source in beside_graph.carried_names(plan, columns).items()
        }
        yield pa.table(carried | columns)


def _with_tags_unpadded(answers: dict[str, Values]) -> dict[str, Values]:
    """Ends a tagger's `classes` and `probabilities` at each row's last tagged word."""
    unpadded = dict(answers)
    for name in (name for name in answers if name.endswith("classes")):
        of_scores = name.removesuffix("classes") + "probabilities"
        classes, scores = answers[name], answers.get(of_scores)
        if isinstance(classes, np.ndarray) and isinstance(scores, np.ndarray) and scores.ndim == 3:
            is_word = np.cumsum(classes[:, ::-1] != b"", axis=1)[:, ::-1] > 0
            bounds = arrays.bounds_of(is_word.sum(axis=1))
            unpadded |= {
                name: Lists(classes[is_word], bounds),
                of_scores: Lists(scores[is_word], bounds),
            }
    return unpadded


def _model_rows(model: Model, fitted: Fitted) -> int:
    shapes = (fitted.features[name].decoded_shape for name in model.features)
    widest = max(math.prod(size or _USUAL_LENGTH for size in shape) for shape in shapes)
    return min(max(_MODEL_VALUES // widest, 16), _MODEL_ROWS)


def _of_graph(
    row_features: Mapping[str, Values], bounds: Ints, fitted: Fitted, plan: Plan
) -> dict[str, pa.Array]:
    """Returns the features that need no label. An image stays encoded."""
    stored = {
        name: feature
        for name, feature in fitted.stored.items()
        if feature.past_of or not feature.targets
    }
    values = plan.shape.assemble(row_features, bounds, stored, plan.config.targets)
    for name, feature in stored.items():
        if feature.raw_type and not feature.is_file:
            tensor = decoded({name: tensors.from_numpy(values[name])}, stored)[name]
            values[name] = tensors.to_numpy(tensor)
    return {name: tensors.to_column(values[name], is_text=stored[name].is_text) for name in stored}


def _as_typed(parsed: pa.ChunkedArray, column: RawColumn) -> pa.Array:
    """Returns parsed values in Parquet's own types, with null for a missing number or time."""

    def typed(items: pa.Array) -> pa.Array:
        kind = column.type
        if kind.is_text or kind.is_file:
            return items
        items = arrays.nullified(items, kind.missing(items))
        if kind.is_time:
            has_clock = column.zone not in (None, UTC, SEVERAL)
            return items.cast(pa.timestamp("us", column.zone if has_clock else None))
        return items.cast(pa.bool_()) if kind.parser == "bool" else items

    return arrays.map_items(arrays.plain(parsed), typed)


def _for_records(values: pa.Array, bounds: Ints, name: str, plan: Plan) -> pa.Array:
    """Returns a group's values as a list, and for a window the value before its horizon."""
    shape = plan.shape
    if shape.is_split_whole and name not in shape.context_columns:
        return arrays.listed(values, bounds)
    return values.take(bounds[1:] - 1 - shape.rows_ahead) if shape.gathers else values
