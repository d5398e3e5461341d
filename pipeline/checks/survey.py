"""Looks at all rows for digits that a raw tensor would round, and for values outside a domain."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.plan import Plan
from pipeline.plan.precision import wide_columns
from transforms.analysis import analyzing
from transforms.analysis.fits import Fits
from transforms.columns import arrays
from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.features.dag import Feature
from transforms.ops.interfaces import ReadsNumbers, is_partial
from transforms.sql.expressions import DerivedColumn

_VISIBLE = 1e-6
"""A rounding error above this share of a column's range would be visible after scaling."""


@dataclass
class Survey:
    """The rounded columns and the undefined values that a scan of some rows has found.

    Attributes:
        rounded: The columns with a value that the usual raw tensor would round.
        outside: For each feature, the rows for which its ops are not defined.
        with_gaps: The `unfilled_inputs` that have a missing value.
    """

    rounded: set[str] = field(default_factory=set)
    outside: Counter[str] = field(default_factory=Counter)
    with_gaps: set[str] = field(default_factory=set)

    @staticmethod
    def of(rows: pa.Table, plan: Plan, columns: Iterable[str], features: Iterable[str]) -> "Survey":
        """Looks for rounded digits in some columns, and for values outside features' domains."""
        rounded = {
            name
            for name in columns
            if plan.columns[name].type.narrow.is_rounded(arrays.items_of(rows[name])).any()
        }
        outside = {
            name: int(analyzing.outside_domain(plan.dag.features[name], rows).sum())
            for name in features
        }
        with_gaps = {
            column.name
            for column in unfilled_inputs(plan)
            if column.has_gaps(arrays.flat(rows[column.name])).any()
        }
        return Survey(rounded, Counter(outside), with_gaps)

    @staticmethod
    def merge(parts: Iterable["Survey"]) -> "Survey":
        """Merges the surveys of different rows."""
        total = Survey()
        for part in parts:
            total.rounded |= part.rounded
            total.with_gaps |= part.with_gaps
            total.outside += part.outside
        return total

    def outside_domain(self, plan: Plan) -> Iterator[Finding]:
        """Yields a finding for each feature that has rows outside its ops' domain."""
        for name, rows in sorted((+self.outside).items()):
            yield _outside_domain(plan.dag.features[name], rows, plan)


def dense_columns(train: pa.Table, plan: Plan) -> frozenset[str]:
    """Returns the scaled columns whose values lie close together in a uniform sample of train."""
    features = plan.dag.features.values()
    scaled = [
        feature.column
        for feature in features
        if any(isinstance(op, ReadsNumbers) and op.digits == "scaled" for op in feature.ops)
    ]
    by_name = {column.name: column for column in scaled if column}
    dense = set()
    for column in filter(_may_round, by_name.values()):
        numbers = column.type.wide.numbers(arrays.items_of(train[column.name]))
        finite = numbers[np.isfinite(numbers)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        if column.type.narrow.rounding_step(max(-low, high)) > _VISIBLE * (high - low):
            dense.add(column.name)
    return frozenset(dense)


def sensitive_columns(plan: Plan, read_by_ops: Iterable[RawColumn]) -> list[str]:
    """Returns the columns whose every digit matters, unless the config sets their `wide`."""
    derived = [column for column in plan.feature_columns if isinstance(column, DerivedColumn)]
    columns = [*inputs_for([*derived, *plan.lookup_keys]), *read_by_ops]
    configured = wide_columns(plan.config) | wide_columns(plan.config, False)
    return sorted({column.name for column in filter(_may_round, columns)} - configured)


def unfilled_features(plan: Plan) -> list[str]:
    """Returns the features that have no fill for values outside an op's domain."""
    features = plan.dag.features.values()
    # Prepare has already rejected the rows whose label is outside a domain.
    labels = {feature.name for feature in plan.prepare.partial_labels}
    return [
        feature.name
        for feature in features
        if feature.partial_nodes and not feature.is_filled and feature.name not in labels
    ]


def unfilled_inputs(plan: Plan) -> list[RawColumn]:
    """Returns the columns of a user's function in which a missing value is the smallest int64."""
    inputs = inputs_for(plan.function_columns)
    return [column for column in inputs if not column.type.has_storable_gaps]


def outside_fitted_domain(plan: Plan, fits: Fits) -> Iterator[Finding]:
    """Yields a finding for each feature with rows outside the domain of an op after a fitted op.

    The input of such an op is known only after fitting, so the survey cannot check it.
    """
    for feature in plan.dag.features.values():
        follows_fit = any(is_partial(op) for op in feature.ops) and not feature.partial_nodes
        rows = sum(fits[node.id].unusable for node in feature.nodes)
        if follows_fit and rows and not feature.is_filled:
            yield _outside_domain(feature, rows, plan)


def _may_round(column: RawColumn) -> bool:
    return not isinstance(column, DerivedColumn) and column.type.narrow != column.type.wide


def _outside_domain(feature: Feature, rows: int, plan: Plan) -> Finding:
    declared = plan.config.declared_features[feature.name]
    chain = [op.model_dump(mode="json", exclude_defaults=True) for op in declared]
    position = next(number for number, op in enumerate(declared) if is_partial(op))
    clipped = [*chain[:position], {"op": "clip", "min": 0}, *chain[position:]]
    choices = {"To raise negative values to 0": advice.setting("features", {feature.name: clipped})}
    if declared[0].reads == "numbers" and feature.name not in plan.config.targets.labels:
        filled = [chain[0] | {"fill": "mean", "flag_missing": True}, *chain[1:]]
        choices["To treat them as missing"] = advice.setting("features", {feature.name: filled})
    partial_op = declared[position].op
    message = f"Feature {feature.name!r} has {rows:,} rows for which {partial_op} is not defined."
    return Finding("outside_domain", message, choices, (feature.name,), {"rows": rows})
