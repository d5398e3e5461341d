"""Finds numbers that stand for a missing value, such as -200 among readings near 2."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pipeline.config import rendering
from pipeline.config.model import Config
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.plan import Plan
from transforms.columns import arrays
from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.columns.spelling import MISSING_MARKERS
from transforms.sql.evaluating import table_with_derived

_MIN_SHARE, _MIN_COUNT, _MIN_DISTINCT = 0.01, 5, 5
_ROWS, _ITEMS = 5000, 100_000


def sentinels(rows: pa.Table, plan: Plan) -> Iterator[Finding]:
    """Yields a stop for each sentinel that an op would compute with, or that is a label.

    Args:
        rows: A uniform sample of the parsed rows.
    """
    features = [
        feature
        for feature in plan.dag.features.values()
        if feature.ops[0].reads == "numbers" and not feature.partial_nodes
    ]
    labels = [label.column for label in plan.labels if not label.column.shape]
    measured = [feature.column for feature in features if feature.column]
    columns = {column.name: column for column in [*measured, *labels] if column.type.is_number}
    rows = table_with_derived(rows[:_ROWS], list(columns.values()))

    def numbers(column: RawColumn) -> np.ndarray:
        values = arrays.items_of(rows[column.name])[:_ITEMS]
        return values.filter(~column.type.missing(values)).to_numpy()

    # SQL may deal with a sentinel, so a derived column must show one too.
    suspects = [column for column in columns.values() if sentinel_in(numbers(column)) is not None]
    spelt = {*plan.spellings, *plan.config.joined_columns}
    for column in inputs_for(suspects):
        if column.name in spelt and column.type.is_number:
            values = numbers(column)
            if (sentinel := sentinel_in(values)) is not None:
                yield _finding(column.name, sentinel, float((values == sentinel).mean()), plan)


def sentinel_in(values: np.ndarray) -> np.generic | None:
    """Returns the lowest or highest value if it is common and lies apart from all the others."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) <= _MIN_DISTINCT:
        return None
    numbers, min_count = distinct.astype(np.float64), max(_MIN_SHARE * counts.sum(), _MIN_COUNT)
    is_far_below = numbers[1] - numbers[0] > numbers[-1] - numbers[1]
    is_only_negative = numbers[0] <= -1 and numbers[1] >= 0 and counts[0] > 3 * np.median(counts)
    stands_out = numbers[0] < -1 or counts[0] > 3 * counts[1] or numbers[1] > 0
    if (
        counts[0] >= min_count
        and numbers[0]
        and (is_far_below or (is_only_negative and stands_out))
    ):
        return distinct[0]
    is_far_above = numbers[-1] - numbers[-2] > numbers[-2] - numbers[0]
    return distinct[-1] if counts[-1] >= min_count and numbers[-1] and is_far_above else None


def _finding(name: str, sentinel: np.generic, share: float, plan: Plan) -> Finding:
    config, number = plan.config, sentinel.item()
    marker = int(number) if float(number).is_integer() else number
    choices = {}
    if name in config.label_sources and not config.transform_from:
        filters = [
            *rendering.settings_of(config).get("filters", ()),
            {"column": name, "none_of": [marker]},
        ]
        choices["If such rows have no label"] = advice.setting("filters", filters)
    elif not config.transform_from:
        markers = (str(marker), *(plan.prepare.spelling_of(name).missing or MISSING_MARKERS[1:]))
        choices["If it stands for a missing value"] = _with_markers(config, name, markers)
    message = f"Column {name!r} is {marker} in {share:.0%} of its rows, far from its other values."
    remedy = " If that stands for a missing value, empty those cells, or fit a new graph."
    return Finding("sentinel", message if choices else message + remedy, choices, (name,))


def _with_markers(config: Config, name: str, markers: tuple[str, ...]) -> str:
    for join in config.join:
        if own_name := join.added.get(name):
            column = join.columns[own_name].changed(missing=markers)
            return rendering.side_column_setting(config, join, own_name, column)
    return advice.for_spelling(name, config.columns[name].changed(missing=markers))
