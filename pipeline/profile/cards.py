"""What the report shows of each feature."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.parsing import raw
from pipeline.plan import Plan
from pipeline.profile import charts
from pipeline.profile.baseline import Features, unknown_rate
from pipeline.profile.sample import Sample
from transforms.columns import RawColumn
from transforms.features import Feature
from transforms.fitting import Fitted
from transforms.lazy import tf
from transforms.ops.base import CATEGORIES
from transforms.ops.text import TextOp
from transforms.ops.tokens import Tokens
from transforms.tensors import Lists

MAX_SPLITS = 4
_MAX_VALUES = 100_000
_HIDDEN = {"asset", "escaped", "idf", "start_id", "end_id", "unknown_id"}

Chart = charts.Histogram | charts.Bars | None
Samples = Mapping[str, Sample]


@dataclass(frozen=True)
class Card:
    name: str
    facts: dict[str, str]
    charts: list[charts.Histogram | charts.Bars]


def cards(samples: Samples, features: Features, plan: Plan, assets: str) -> list[Card]:
    """Returns the label's card first, and the others in the config's order."""
    first = [name for name in dict.fromkeys([*plan.expected_splits, *samples]) if name in samples]
    samples = {name: samples[name] for name in first[:MAX_SPLITS]}
    declared = {one.name: one for one in plan.features}
    names = dict.fromkeys([plan.label.name if plan.label else "", *declared, *features])
    found = []
    for name in filter(features.__contains__, names):
        feature, fitted = declared.get(name), Fitted(name, features[name]["fitted"], assets)
        drawn = [
            *_before(samples, feature, plan.columns.get(name)),
            *_after(samples, feature, fitted),
        ]
        facts = _facts(samples, name, features[name])
        if "fill" in facts and feature and feature.column.type == "timestamp":
            facts["fill"] = charts.date(fitted["fill"])
        found.append(Card(name, facts, list(filter(None, drawn))))
    return found


def _facts(samples: Samples, name: str, entry: Mapping[str, Any]) -> dict[str, str]:
    train, *others = samples.values()
    facts = {key: _spelt(value) for key, value in entry["fitted"].items() if key not in _HIDDEN}
    if len(columns := entry.get("columns", ())) == 1 and len(train.columns.get(columns[0], ())):
        facts["missing"] = f"{raw.missing(train.columns[columns[0]]).mean():.1%}"
    if others and (unknown := unknown_rate(others, name, entry)):
        facts["unknown outside train"] = f"{unknown[0]:.1%}"
    return facts


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spelt, value[:8])) + ", …" * (len(value) > 8)
    return value[:60] if isinstance(value, str) else charts.number(value)


def _before(
    samples: Samples, feature: Feature | None, namesake: RawColumn | None
) -> Iterator[Chart]:
    column = (feature.column if len(feature.sources) == 1 else None) if feature else namesake
    if not column or column.type == "image":
        return
    values = {split: one.columns[column.name] for split, one in samples.items()}
    values = {split: one.filter(~raw.missing(one)) for split, one in values.items()}
    if feature and isinstance(feature.ops[0], TextOp):
        lengths = {split: pc.utf8_length(one).to_numpy() for split, one in values.items()}
        yield charts.histogram("Before: characters", lengths)
    elif column.type == "string" or (feature and feature.ops[0].takes == CATEGORIES):
        yield charts.bars("Before", {split: raw.categories(one) for split, one in values.items()})
    else:
        numbers = {split: one.to_numpy() for split, one in values.items()}
        yield charts.histogram(
            "Before", numbers, charts.date if column.type == "timestamp" else charts.number
        )


def _after(samples: Samples, feature: Feature | None, fitted: Fitted) -> Iterator[Chart]:
    last = feature.ops[-1] if feature else None
    stored = {split: one.features[fitted.name] for split, one in samples.items()}
    items = {split: one.items(fitted.name) for split, one in samples.items()}
    if feature and feature.columns and feature.column.type in ("image", "float64"):
        return
    if last and last.op in ("one_hot", "multi_hot"):
        items = {split: one.nonzero()[-1] for split, one in items.items()}
    if weighted := last and last.op == "tfidf":
        items = {split: one[one != 0] for split, one in items.items()}
    items = {split: one.reshape(-1)[:_MAX_VALUES] for split, one in items.items()}
    if lengths := {split: one.lengths for split, one in stored.items() if isinstance(one, Lists)}:
        yield charts.histogram("After: length", lengths)
    if isinstance(last, Tokens):
        marks = [0, fitted["start_id"], fitted["end_id"]]
        ids = {split: pa.array(one[~np.isin(one, marks)]) for split, one in items.items()}
        yield charts.bars("Commonest tokens", ids, lambda top: _words(last, top, fitted))
    elif feature and feature.ops[0].takes == CATEGORIES and "size" in fitted.values:
        ids = {split: pa.array(one) for split, one in items.items()}
        yield charts.bars("After", ids, lambda top: [f"id {one}" for one in top])
    elif next(iter(items.values())).dtype != object:
        yield charts.histogram("After: weights above 0" if weighted else "After", items)


def _words(op: Tokens, ids: list[int], fitted: Fitted) -> list[str]:
    words = op.invert(tf.constant(ids, tf.int64)[:, None], fitted).numpy()
    return [word.decode(errors="replace").strip() or "␣" for word in words]
