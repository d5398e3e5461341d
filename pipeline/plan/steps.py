"""Binds the steps of `windows`: their length, how absent ones are filled, and what is known."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.config.shapes.windows import Windows
from pipeline.errors import ConfigError
from pipeline.plan import column_checks
from pipeline.plan.bound_config import BoundConfig
from transforms.columns.arrays import Mask
from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.columns.steps import Step
from transforms.serving.windows import IS_FILLED
from transforms.sql.evaluating import table_with_derived


@dataclass(frozen=True)
class Steps:
    """How the rows of a series follow one another.

    Attributes:
        step: The time from one row to the next, unless windows count rows.
        fill: The values in an absent step, as the config has them.
        fills_labels: Whether those values make all labels and the weight.
        looks_for_gaps: Whether the config leaves open what a gap means.
        labels: The columns of the labels, if rows that lack them make the horizon of a forecast.
        needed_ahead: The columns that such rows must have.
        added_steps: How many steps to add to a series, if a horizon needs only their times.
    """

    step: Step | None
    fill: Mapping[str, object] | None
    fills_labels: bool
    looks_for_gaps: bool
    labels: list[RawColumn]
    needed_ahead: list[str]
    added_steps: int

    def lacks_labels(self, rows: pa.Table) -> Mask:
        """Tells which parsed rows lack one of the `labels`."""
        rows, lacks = table_with_derived(rows, self.labels), np.zeros(len(rows), bool)
        for column in self.labels:
            lacks |= column.is_missing(column.cleaned(rows[column.name]))
        return lacks


def of(plan: BoundConfig) -> Steps | None:
    """Returns the steps of a job's windows, or raises a ConfigError."""
    windows, columns = plan.shape, plan.columns
    if not isinstance(windows, Windows):
        return None
    _check_known(windows, plan)
    _check_fill(windows, plan)
    placing = inputs_for(columns[name] for name in [*windows.order_by, *windows.context_columns])
    filled = {*(windows.fill or ()), *(column.name for column in placing)}
    targets = [*plan.label_columns, *filter(None, [plan.config.weight])]
    is_forecast = plan.config.scores and bool(windows.known)
    ahead = [*windows.known, *windows.placing_columns, *windows.context_columns]
    return Steps(
        step=step_of(windows, columns),
        fill=windows.fill,
        fills_labels=all(
            source.name in filled for name in targets for source in columns[name].inputs
        ),
        looks_for_gaps=windows.every is None,
        labels=[label.column for label in plan.labels] if is_forecast else [],
        needed_ahead=sorted(plan.config.lineage(ahead)),
        added_steps=windows.horizon if is_forecast and knows_only_times(windows, columns) else 0,
    )


def step_of(windows: Windows, columns: Mapping[str, RawColumn]) -> Step | None:
    """Returns the windows' step, or raises a ConfigError if it does not suit their time."""
    if not windows.step:
        return None
    time = column_checks.time("windows", windows.order_by[0], columns)
    column_checks.span("windows", "every", windows.step, time)
    step = Step.of(windows.step, time.zone)
    if step.count % 1 and not time.type.is_fractional:
        raise ConfigError(f"windows: {time.name!r} holds whole numbers, so `every` must be one.")
    return step


def knows_only_times(windows: Windows, columns: Mapping[str, RawColumn]) -> bool:
    """Whether all that is `known` of a horizon follows from its times."""
    known = {column.name for column in inputs_for(columns[name] for name in windows.known)}
    return bool(windows.step) and known <= {*windows.order_by, *windows.context_columns}


def _check_known(windows: Windows, plan: BoundConfig) -> None:
    if windows.known and not plan.labels:
        raise ConfigError("windows.known: without a `label`, all features hold the horizon.")
    for name in windows.known:
        lineage = plan.columns[name].lineage
        for source in sorted(lineage & {*plan.label_columns, *plan.config.history}):
            raise ConfigError(
                f"windows.known: {source!r} is a label or a history, so its values in the horizon"
                " are not known in advance."
            )


def _check_fill(windows: Windows, plan: BoundConfig) -> None:
    if not windows.fills:
        return
    if IS_FILLED in plan.dag.features:
        raise ConfigError(f"windows.fill: it stores a mask as {IS_FILLED!r}, which is taken.")
    if windows.order_by[0] in plan.config.derive:
        raise ConfigError(
            "windows.fill: an absent step gets a time, so `order_by` cannot be derived. Read the"
            " column as a timestamp with a `format`."
        )
    for name in windows.fill or ():
        column = plan.columns[name]
        is_fixed = name in (*windows.placing_columns, *windows.context_columns)
        if is_fixed or name in plan.config.derive or column.shape or column.type.is_file:
            raise ConfigError(
                f"windows.fill: {name!r} cannot be given a value. It must hold one value in a row,"
                " and be neither derived nor among `series`, `order_by` and `context`."
            )
