"""Findings on times whose hour, day or other calendar field would be read in the wrong zone."""

from collections.abc import Collection, Iterator, Mapping

from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.plan import Plan
from transforms.columns.raw_column import RawColumn
from transforms.columns.zones import FIXED_OFFSET, UTC
from transforms.ops.interfaces import ReadsClock
from transforms.sql.clocks import time_sources
from transforms.sql.expressions import DerivedColumn, Reference


def several_offsets(
    plan: Plan, stated: Mapping[str, frozenset[str]], inferred: Collection[str], *, is_fitted: bool
) -> Iterator[Finding]:
    """Yields a finding for each column whose hours or days are used, but whose zone is in doubt.

    Args:
        stated: The zones or offsets that each column's times state.
        inferred: The columns whose zone was inferred.
    """
    for name in sorted(_clock_columns(plan).intersection(stated)) if stated else ():
        spelling = plan.prepare.spelling_of(name)
        zone, zones = spelling.zone or UTC, stated[name]
        offsets = {stated_zone or UTC for stated_zone in zones}
        if not spelling.zone or name in inferred:
            other_offsets = offsets - {zone}
        else:  # New data for a graph with a fixed offset may have gone over to summer time.
            is_fixed = not is_fitted and FIXED_OFFSET.fullmatch(zone)
            other_offsets = set(zones - {"", UTC, zone}) if is_fixed else set()
        if other_offsets:
            utc_options = spelling.changed(zone=UTC).model_dump(mode="json", exclude_defaults=True)
            can_be_set = name in plan.spellings and is_fitted
            yield Finding(
                "several_offsets",
                f"Column {name!r} has times at {advice.listed(sorted(offsets))},"
                " and its hours and days are used. Give it the `zone` of the clock that they are"
                " to be read on, such as Europe/Oslo.",
                {"For UTC": advice.for_column(name, **utc_options)} if can_be_set else {},
                (name,),
            )


def _clock_columns(plan: Plan) -> set[str]:
    """Returns the columns from which an op or an expression takes a calendar field."""
    used = [*plan.feature_columns, *plan.prepare.rule_columns, *plan.conditions, *plan.lookup_keys]
    names = {name for column in used for name in column.clock_columns}
    for feature in plan.dag.features.values():
        declared = plan.config.declared_features.get(feature.name, ())
        if any(isinstance(op, ReadsClock) and "zone" not in op.model_fields_set for op in declared):
            names |= _time_sources(feature.columns[0])
    histories = plan.config.history
    return {histories[name].own_source or name if name in histories else name for name in names}


def _time_sources(column: RawColumn) -> frozenset[str]:
    if not isinstance(column, DerivedColumn):
        return frozenset([column.name])
    return time_sources(Reference(column.expression.type, column))
