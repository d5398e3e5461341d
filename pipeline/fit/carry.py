"""The columns under `carry`, which are stored beside the features and pass through no graph."""

import dataclasses
from collections.abc import Collection, Mapping

import pyarrow as pa

from pipeline.plan.plan import Plan
from transforms.columns import tensors
from transforms.columns.raw_column import RawColumn
from transforms.columns.tensors import Values
from transforms.features.stored import StoredFeature
from transforms.sql.evaluating import table_with_derived


def names(plan: Plan, taken: Collection[str]) -> dict[str, str]:
    """Returns the carried columns by the names that they get beside some others."""
    return {f"{name}_raw" if name in taken else name: name for name in plan.config.carry or ()}


def feature(column: RawColumn) -> StoredFeature:
    """Returns the manifest's entry for a carried column."""
    kind = column.type.narrow
    return StoredFeature(
        dtype=kind.dtype,
        shape=list(column.shape),
        fitted={},
        columns=[column.name],
        raw_type=kind.name if kind.is_encoded else None,
    )


def values(rows: pa.Table, carried: Mapping[str, str], plan: Plan) -> dict[str, Values]:
    """Returns the carried columns of parsed rows, as records hold them."""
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
