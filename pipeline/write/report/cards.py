"""What the report shows of each feature."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.plan.plan import Plan
from pipeline.write.report import charts, drawings
from pipeline.write.report.baseline import unknown_rate
from pipeline.write.report.sample import Samples
from transforms.columns.raw_column import RawColumn
from transforms.columns.tensors import Lists
from transforms.features.stored import StoredFeature, StoredFeatures
from transforms.ops.base import Op
from transforms.ops.interfaces import ChartValues, Reportable, reads_prose

MAX_SPLITS = 4
_MAX_VALUES, _MAX_LISTED = 100_000, 8
_HIDDEN = {"asset", "escaped", "idf", "quantiles", "start_id", "end_id", "unknown_id", "pad_id"}
_HIDDEN |= {"has_start", "has_end"}

Chart = charts.Histogram | charts.Bars | None


@dataclass(frozen=True)
class Card:
    """A feature's fitted values in words, and charts of it before and after the graph."""

    name: str
    facts: dict[str, str]
    charts: list[charts.Histogram | charts.Bars | drawings.Drawing]


def cards(samples: Samples, features: StoredFeatures, plan: Plan, assets: str) -> list[Card]:
    """Returns a card for each feature: the labels first, and the rest in the config's order."""
    splits = [
        name for name in dict.fromkeys([*plan.prepare.expected_splits, *samples]) if name in samples
    ]
    samples = {name: samples[name] for name in splits[:MAX_SPLITS]}
    feature_cards = []
    for name in dict.fromkeys([*plan.config.targets.labels, *plan.dag.features, *features]):
        if name not in features:
            continue
        declared = plan.dag.features.get(name)
        column = declared.column if declared else plan.columns.get(name)
        feature_charts = [
            *_before(samples, column, declared.ops[0] if declared else None),
            *_after(samples, name, features[name], assets),
            *drawings.of_feature(samples, name, features),
        ]
        facts = _facts(samples, name, features[name], column)
        feature_cards.append(Card(name, facts, [chart for chart in feature_charts if chart]))
    return feature_cards


def _facts(
    samples: Samples, name: str, feature: StoredFeature, column: RawColumn | None
) -> dict[str, str]:
    train, *held_out = samples.values()
    facts = {key: _spelt(value) for key, value in feature.fitted.items() if key not in _HIDDEN}
    if feature.numbers_boxes:
        facts["classes"] = _spelt(feature.fitted["classes"][1:])
    if column and column.type.is_time and isinstance(feature.fitted.get("fill"), float):
        facts["fill"] = charts.date(feature.fitted["fill"])
    source = train.columns.get(feature.columns[0]) if len(feature.columns) == 1 else None
    if source and len(source.values):
        facts["missing"] = f"{source.missing.mean():.1%}"
    unknown = unknown_rate(held_out, name, feature) if held_out else None
    if unknown:
        facts["unknown outside train"] = f"{unknown[0]:.1%}"
    return facts


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        more = ", …" if len(value) > _MAX_LISTED else ""
        return ", ".join(map(_spelt, value[:_MAX_LISTED])) + more
    return charts.number(value) if isinstance(value, int | float) else str(value)[:60]


def _before(samples: Samples, column: RawColumn | None, first_op: Op | None) -> Iterator[Chart]:
    samples = {
        split: sample
        for split, sample in samples.items()
        if column and column.name in sample.columns
    }
    if not (column and samples):
        return
    values = {split: sample.columns[column.name].present for split, sample in samples.items()}
    if first_op and reads_prose(first_op):
        lengths = {split: pc.utf8_length(array).to_numpy() for split, array in values.items()}
        yield charts.histogram("Before: characters", lengths)
    elif column.type.is_text or (first_op and first_op.reads == "text"):
        yield charts.bars(
            "Before", {split: column.categories(array) for split, array in values.items()}
        )
    else:
        numbers = {split: array.to_numpy() for split, array in values.items()}
        spell = charts.date if column.type.is_time else charts.number
        yield charts.histogram("Before", numbers, spell)


def _after(samples: Samples, name: str, feature: StoredFeature, assets: str) -> Iterator[Chart]:
    if feature.raw_type:
        return
    stored = {split: sample.features[name] for split, sample in samples.items()}
    lengths = {
        split: tensor.lengths for split, tensor in stored.items() if isinstance(tensor, Lists)
    }
    if lengths:
        yield charts.histogram("After: length", lengths)
    chart_values = {
        split: _chart_values(sample.items(name), name, feature, assets)
        for split, sample in samples.items()
    }
    values = {
        split: chart.values.reshape(-1)[:_MAX_VALUES] for split, chart in chart_values.items()
    }
    first = next(iter(chart_values.values()))
    if first.labels:
        ids = {split: pa.array(array) for split, array in values.items()}
        yield charts.bars(first.title, ids, first.labels)
    elif first.values.dtype != object:
        yield charts.histogram(first.title, values)


def _chart_values(
    stored: np.ndarray, name: str, feature: StoredFeature, assets: str
) -> ChartValues:
    """Returns the values to chart for a stored feature.

    Category ids get labels, and are drawn as bars. Bucket ids have an order, and stay numbers.
    """
    ops = feature.fitted_ops(name, assets)
    if not ops:
        return ChartValues("After", stored)
    (first_op, _), (last_op, fitted) = ops[0], ops[-1]
    if isinstance(last_op, Reportable):
        if op_chart := last_op.chart(stored, fitted):
            return op_chart
        stored = last_op.ids_in(stored)
    if first_op.reads == "text" and "size" in feature.fitted:
        return ChartValues(
            "After", stored, lambda ids: [f"id {category_id}" for category_id in ids]
        )
    return ChartValues("After", stored)
