"""Finds numbers that stand for a missing value, such as -200 among readings near 2."""

import re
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
_MIN_CODED_ROWS, _MIN_PLAIN_SHARE, _MAX_CODES, _CLEAR_OF_ZERO = 2, 0.05, 3, 5
_CODE = r"-?([789])\1+[789]?$"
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
    suspects = [column for column in columns.values() if sentinels_in(numbers(column))]
    spelt = {*plan.spellings, *plan.config.joined_columns}
    for column in inputs_for(suspects):
        if column.name in spelt - set(plan.prepare.training_columns) and column.type.is_number:
            values = numbers(column)
            if codes := sentinels_in(values):
                yield _finding(column.name, codes, float(np.isin(values, codes).mean()), plan)


def sentinels_in(values: np.ndarray) -> list[float]:
    """Returns the lowest or highest values, if they are common and lie apart from all the others.

    A value that looks like a code, such as -999 or 9998, may be rarer, and may have neighbours.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) <= _MIN_DISTINCT:
        return []
    numbers, shares = distinct.astype(np.float64), counts / counts.sum()
    for taken in range(1, _MAX_CODES + 1):
        for order in np.arange(len(numbers)), np.arange(len(numbers))[::-1]:
            outer, inner = order[:taken], numbers[order[taken:]]
            is_apart = abs(numbers[outer[-1]] - inner[0]) > abs(inner[-1] - inner[0])
            if is_apart and _are_codes(numbers[outer], counts[outer].sum(), shares[outer].sum()):
                return distinct[outer].tolist()
    is_only_negative = numbers[0] <= -1 and numbers[1] >= 0
    stands_out = numbers[0] < -1 or counts[0] > 3 * counts[1] or numbers[1] > 0
    is_marked = (counts[0] > 3 * np.median(counts) and stands_out) or numbers[1] > _CLEAR_OF_ZERO
    is_common = counts[0] >= _MIN_COUNT and shares[0] >= _MIN_SHARE
    return distinct[:1].tolist() if is_only_negative and is_marked and is_common else []


def _are_codes(numbers: np.ndarray, rows: int, share: float) -> bool:
    """Whether values that lie apart are frequent enough, for what they look like."""
    look_like_codes = all(re.match(_CODE, f"{number:.0f}") for number in np.trunc(numbers))
    if look_like_codes and (numbers < 0).all():
        return rows >= _MIN_CODED_ROWS
    if not look_like_codes and (len(numbers) > 1 or not numbers[0]):
        return False
    least_share = _MIN_SHARE if look_like_codes or numbers[0] < 0 else _MIN_PLAIN_SHARE
    return rows >= _MIN_COUNT and share >= least_share


def _finding(name: str, codes: list[float], share: float, plan: Plan) -> Finding:
    config = plan.config
    spelt = [str(int(code) if float(code).is_integer() else code) for code in codes]
    choices = {}
    if name in config.label_sources and not config.transform_from:
        filters = [
            *rendering.settings_of(config).get("filters", ()),
            {"column": name, "none_of": spelt},
        ]
        choices["If such rows have no label"] = advice.setting("filters", filters)
    elif not config.transform_from:
        markers = (*spelt, *(plan.prepare.spelling_of(name).missing or MISSING_MARKERS[1:]))
        choices["If it stands for a missing value"] = _with_markers(config, name, markers)
    listed = " or ".join(spelt)
    message = f"Column {name!r} is {listed} in {share:.1%} of its rows, far from its other values."
    remedy = " If that stands for a missing value, empty those cells, or fit a new graph."
    return Finding("sentinel", message if choices else message + remedy, choices, (name,))


def _with_markers(config: Config, name: str, markers: tuple[str, ...]) -> str:
    for join in config.join:
        if own_name := join.added.get(name):
            column = join.columns[own_name].changed(missing=markers)
            return rendering.side_column_setting(config, join, own_name, column)
    return advice.for_spelling(name, config.columns[name].changed(missing=markers))
