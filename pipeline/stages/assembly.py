"""Lays out the features of rows as those of records. The graph itself always works on rows."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline import arrays
from pipeline.arrays import Ints
from pipeline.errors import ConfigError
from pipeline.plan import Plan
from pipeline.records.specs import Feature, Features
from pipeline.stages import nesting
from transforms.tensors import Lists, Values


def layout(
    features: Features, plan: Plan, columns_of: Callable[[str], Collection[str]]
) -> dict[str, Any]:
    """Returns the manifest's features. Those with `steps` have an entry for each row or item."""
    config = plan.config
    if not config.grouping:
        in_steps = config.output.format == "sequence_example"
        return {
            name: _stepped(one, one["shape"]) if in_steps and _is_sequence(one) else one
            for name, one in features.items()
        }
    stored: dict[str, Any] = {}
    label = plan.label.name if plan.label else None
    for name, one in features.items():
        if set(columns_of(name)) <= set(config.context_columns):
            stored[name] = one
        elif None in one["shape"] and config.output.format == "example":
            raise ConfigError(
                f"Feature {name!r} is a list in each row, and a tf.Example holds no list of lists."
                " Set `output.format: sequence_example`."
            )
        elif not (windows := config.windows):
            stored[name] = _stepped(one, [None, *one["shape"]])
        elif name == label:
            stored[name] = _stepped(one, [windows.horizon, *one["shape"]])
            past = {**_stepped(one, [windows.length, *one["shape"]]), "past_of": name}
            stored.setdefault(f"{name}_past", past)
        else:
            steps = windows.length + (0 if label else windows.horizon)
            stored[name] = _stepped(one, [steps, *one["shape"]])
    return stored


def batches(records: pa.Table, rows: int) -> Iterator[tuple[pa.Table, Ints]]:
    """Yields about `rows` rows of whole records at a time, and the bounds between those."""
    table, bounds = nesting.all_rows(records)
    for first, last in itertools.pairwise(arrays.runs(bounds[:-1] // rows)):
        yield table[bounds[first] : bounds[last]], bounds[first : last + 1] - bounds[first]


def assemble(
    values: Mapping[str, Values], bounds: Ints, stored: Features, plan: Plan
) -> dict[str, Values]:
    assembled: dict[str, Values] = {}
    for name, one in stored.items():
        rows = values[one.get("past_of", name)]
        if not one.get("steps"):
            assembled[name] = rows[bounds[:-1]]
        elif not (windows := plan.config.windows):
            assembled[name] = Lists(rows, bounds)
        else:
            offset = windows.length if plan.label and name == plan.label.name else 0
            assembled[name] = _window(rows, bounds[:-1] + offset, one["shape"][0])
    return assembled


def _window(rows: Values, starts: Ints, steps: int) -> Values:
    positions = starts[:, None] + np.arange(steps)
    if isinstance(rows, Lists):
        return Lists(rows[positions.reshape(-1)], np.arange(len(starts) + 1) * steps)
    return rows[positions]


def _is_sequence(feature: Feature) -> bool:
    return None in feature["shape"] or len(feature["shape"]) > 1


def _stepped(feature: Feature, shape: list[int | None]) -> dict[str, Any]:
    entry = {key: value for key, value in feature.items() if key != "sparse"}
    return entry | {"shape": shape, "steps": True}
