"""What the report shows of each feature."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.plan.plan import Plan
from pipeline.write.report import charts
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
    charts: list[charts.Histogram | charts.Bars]


def cards(samples: Samples, features: StoredFeatures, plan: Plan, assets: str) -> list[Card]:
    """Returns the labels' cards first, and the others in the config's order."""
    splits = [
        name for name in dict.fromkeys([*plan.prepare.expected_splits, *samples]) if name in samples
    ]
    samples = {name: samples[name] for name in splits[:MAX_SPLITS]}
    found = []
    for name in dict.fromkeys([*plan.config.targets.labels, *plan.dag.features, *features]):
        if name not in features:
            continue
        declared = plan.dag.features.get(name)
        column = declared.column if declared else plan.columns.get(name)
        drawn = [
            *_before(samples, column, declared.ops[0] if declared else None),
            *_after(samples, name, features[name], assets),
        ]
        facts = _facts(samples, name, features[name], column)
        found.append(Card(name, facts, [chart for chart in drawn if chart]))
    return found


def _facts(
    samples: Samples, name: str, feature: StoredFeature, column: RawColumn | None
) -> dict[str, str]:
    train, *others = samples.values()
    facts = {key: _spelt(value) for key, value in feature.fitted.items() if key not in _HIDDEN}
    if column and column.type.is_time and isinstance(feature.fitted.get("fill"), float):
        facts["fill"] = charts.date(feature.fitted["fill"])
    source = train.columns.get(feature.columns[0]) if len(feature.columns) == 1 else None
    if source and len(source.values):
        facts["missing"] = f"{source.missing.mean():.1%}"
    unknown = unknown_rate(others, name, feature) if others else None
    if unknown:
        facts["unknown outside train"] = f"{unknown[0]:.1%}"
    return facts


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        more = ", …" if len(value) > _MAX_LISTED else ""
        return ", ".join(map(_spelt, value[:_MAX_LISTED])) + more
    return charts.number(value) if isinstance(value, int | float) else str(value)[:60]


def _before(samples: Samples, column: RawColumn | None, first: Op | None) -> Iterator[Chart]:
    samples = {
        split: one for split, one in samples.items() if column and column.name in one.columns
    }
    if not (column and samples):
        return
    values = {split: sample.columns[column.name].present for split, sample in samples.items()}
    if first and reads_prose(first):
        lengths = {split: pc.utf8_length(one).to_numpy() for split, one in values.items()}
        yield charts.histogram("Before: characters", lengths)
    elif column.type.is_text or (first and first.reads == "text"):
        yield charts.bars(
            "Before", {split: column.categories(one) for split, one in values.items()}
        )
    else:
        numbers = {split: one.to_numpy() for split, one in values.items()}
        spell = charts.date if column.type.is_time else charts.number
        yield charts.histogram("Before", numbers, spell)


def _after(samples: Samples, name: str, feature: StoredFeature, assets: str) -> Iterator[Chart]:
    if feature.raw_type:
        return
    stored = {split: sample.features[name] for split, sample in samples.items()}
    lengths = {split: one.lengths for split, one in stored.items() if isinstance(one, Lists)}
    if lengths:
        yield charts.histogram("After: length", lengths)
    drawn = {
        split: _drawn(one.items(name), name, feature, assets) for split, one in samples.items()
    }
    values = {split: one.values.reshape(-1)[:_MAX_VALUES] for split, one in drawn.items()}
    first = next(iter(drawn.values()))
    if first.labels:
        ids = {split: pa.array(one) for split, one in values.items()}
        yield charts.bars(first.title, ids, first.labels)
    elif first.values.dtype != object:
        yield charts.histogram(first.title, values)


def _drawn(stored: np.ndarray, name: str, feature: StoredFeature, assets: str) -> ChartValues:
    """Ids of categories are drawn as bars. Those of buckets have an order, and are numbers."""
    ops = feature.fitted_ops(name, assets)
    if not ops:
        return ChartValues("After", stored)
    (first, _), (last, fitted) = ops[0], ops[-1]
    if isinstance(last, Reportable):
        if own := last.chart(stored, fitted):
            return own
        stored = last.ids_in(stored)
    if first.reads == "text" and "size" in feature.fitted:
        return ChartValues("After", stored, lambda ids: [f"id {one}" for one in ids])
    return ChartValues("After", stored)
