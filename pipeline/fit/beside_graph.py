"""What records hold beside the graph's features: carried columns, a mask and a sample's weight."""

import dataclasses
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa

from pipeline.config import sample
from pipeline.config.shapes.windows import FILLED
from pipeline.plan.plan import Plan
from pipeline.prepare import sampling
from transforms.columns import tensors
from transforms.columns.raw_column import RawColumn
from transforms.columns.tensors import Values
from transforms.features.stored import StoredFeature
from transforms.serving.windows import IS_FILLED
from transforms.sql.evaluating import table_with_derived


def carried_names(plan: Plan, taken: Collection[str]) -> dict[str, str]:
    """Returns the carried columns by the names that they get beside some others."""
    return {f"{name}_raw" if name in taken else name: name for name in plan.config.carry or ()}


def features(plan: Plan, carried: Mapping[str, str]) -> dict[str, StoredFeature]:
    """Returns the manifest's entries."""
    entries = {name: _carried_entry(plan.columns[column]) for name, column in carried.items()}
    if plan.shape.fills:
        columns = list(plan.shape.order_columns)
        entries[IS_FILLED] = StoredFeature.blank(dtype="int64", columns=columns, in_graph=False)
    if plan.config.sample and not plan.config.weight:
        name = sample.WEIGHT
        entries[name] = StoredFeature.blank(dtype="float32", targets=[name], in_graph=False)
    return entries


def added_to(
    of_graph: Mapping[str, Values], rows: pa.Table, carried: Mapping[str, str], plan: Plan
) -> dict[str, Values]:
    """Returns all that is stored of some parsed rows, given their features from the graph."""
    stored = {**of_graph, **_carried_values(rows, carried, plan)}
    if plan.shape.fills:
        stored[IS_FILLED] = rows[FILLED].to_numpy()
    if plan.config.sample and (weight := plan.config.targets.weight):
        weights = np.asarray(stored.get(weight, 1)) * rows[sampling.FACTOR].to_numpy()
        stored[weight] = weights.astype(np.float32)
    return stored


def _carried_entry(column: RawColumn) -> StoredFeature:
    kind = column.type.narrow
    return StoredFeature(
        dtype=kind.dtype,
        shape=list(column.shape),
        fitted={},
        columns=[column.name],
        raw_type=kind.name if kind.is_encoded else None,
        in_graph=False,
    )


def _carried_values(rows: pa.Table, carried: Mapping[str, str], plan: Plan) -> dict[str, Values]:
    columns = {name: plan.columns[source] for name, source in carried.items()}
    rows = table_with_derived(rows, list(columns.values()))
    return {
        name: tensors.to_numpy(
            tensors.raw_tensor(
                rows[column.name], dataclasses.replace(column, type=column.type.narrow)
            )
        )
        for name, column in columns.items()
    }
