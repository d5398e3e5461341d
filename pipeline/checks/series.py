"""Findings on the steps of series."""

from collections.abc import Iterator
from typing import Any

from pipeline.config.shapes.windows import BY_ROW
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.plan import Plan
from pipeline.prepare.row_counts import RowCounts


def findings(plan: Plan, counts: RowCounts) -> Iterator[Finding]:
    """Yields the stops on gaps and on their fill, and the count of the filled steps."""
    spacing, windows = counts.spacing, plan.config.grouping.get("windows", {})
    if spacing.is_even_but_for_gaps:
        _, step, rows = spacing.example
        choices = {}
        if len(plan.shape.order_columns) == 1 and step != BY_ROW:
            choices["To make no window over a gap"] = windows | {"every": step}
            numbers = [label.column for label in plan.labels if label.column.type.is_number]
            zeros = {column.name: 0 for column in numbers if column.name not in plan.config.derive}
            if zeros and plan.shape.order_columns[0] not in plan.config.derive:
                choices["If an absent step means 0"] = windows | {"every": step, "fill": zeros}
        remedy = "" if choices else " For `every`, `derive` one timestamp to order them by."
        choices["To take the rows as they come"] = windows | {"every": BY_ROW}
        yield Finding(
            "series_gaps",
            f"Series have a row every {step}, but for {spacing.gaps:,} gaps that windows would"
            f" jump. {rows} have one between them.{remedy}",
            {when: advice.setting("windows", setting) for when, setting in choices.items()},
            counts={"gaps": spacing.gaps},
        )
    if counts.filled:
        message = f"Windows hold {counts.filled:,} absent steps, which are filled."
        yield Finding("filled_steps", message, counts={"steps": counts.filled})
    if counts.filled and not plan.config.transform_from:
        yield from _on_stale_columns(plan, windows)
        yield from _on_dropped_rows(plan, counts, windows)


def _on_stale_columns(plan: Plan, windows: dict[str, Any]) -> Iterator[Finding]:
    """Joins and histories come before the fill, so an absent step has none of its own."""
    config, time = plan.config, plan.shape.order_columns[0]
    by_time = set(config.history)
    for table in plan.side_tables:
        if any(time in column.lineage for column in table.ours.columns):
            by_time.update(table.join.added)
    stale = [column for column in plan.inputs if column.name in by_time - windows["fill"].keys()]
    if not stale:
        return
    names = tuple(column.name for column in stale)
    choices = {}
    if not any(column.shape for column in stale):
        with_missing = windows | {"fill": windows["fill"] | dict.fromkeys(names)}
        choices["To leave them missing there, or give a value"] = advice.setting(
            "windows", with_missing
        )
    message = (
        f"A filled step would repeat {', '.join(map(repr, names))} of the step before, since joins"
        " and histories are made only for rows. To get the step's own values, add its row to the"
        " input."
    )
    yield Finding("stale_steps", message, choices, names)


def _on_dropped_rows(plan: Plan, counts: RowCounts, windows: dict[str, Any]) -> Iterator[Finding]:
    """A row that is gone leaves a gap. A filter of whole series or of times means to leave none."""
    config, shape = plan.config, plan.shape
    filtered = {name for rule in config.column_filters for name in rule.columns}
    filtered |= {leaf.name for condition in plan.conditions for leaf in condition.leaves}
    drops_steps = (
        config.lineage(filtered)
        - config.derive.keys()
        - config.lineage([*shape.context_columns, *shape.order_columns])
    )
    assert plan.prepare.steps
    if plan.labels and plan.prepare.steps.fills_labels and (counts.rejected or drops_steps):
        cause = (
            f"{counts.rejected:,} rows are rejected"
            if counts.rejected
            else f"A filter reads {min(drops_steps)!r}"
        )
        labels = config.lineage(plan.label_columns)
        unlabelled = {name: value for name, value in windows["fill"].items() if name not in labels}
        choice = advice.setting("windows", windows | {"fill": unlabelled})
        message = (
            f"{cause}, and the step of a row that is gone would get the label of `windows.fill`."
        )
        yield Finding("filled_rejects", message, {"To keep filled steps out of horizons": choice})
