"""Findings on the steps of series."""

from collections.abc import Iterator

from pipeline.config.shapes.windows import BY_ROW
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.plan import Plan
from pipeline.prepare.row_counts import RowCounts


def findings(plan: Plan, counts: RowCounts) -> Iterator[Finding]:
    """Yields a stop if windows would jump gaps unasked, and the count of the filled steps."""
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
