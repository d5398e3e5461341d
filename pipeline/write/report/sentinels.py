"""Finds numbers that stand for a missing value, such as -200 among readings near 2."""

from collections.abc import Iterator

import numpy as np

from pipeline.config.uses import Role
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.plan import Plan
from pipeline.write.report.sample import SplitSample
from transforms.columns.spelling import MISSING_MARKERS

_MIN_SHARE, _MIN_COUNT, _MIN_DISTINCT, _MAX_WARNINGS = 0.01, 5, 5, 20


def sentinels(train: SplitSample, plan: Plan) -> Iterator[Finding]:
    """Warns of sentinels in the columns that are stored as numbers or used in expressions."""
    features = [feature for feature in plan.dag.features.values() if feature.column]
    as_categories = {feature.name for feature in features if "float" not in feature.ops[0].takes}
    measured = {
        feature.column.name
        for feature in features
        if feature.column and feature.name not in as_categories
    }
    measured |= set(plan.config.columns_for(Role.EXPRESSION))
    warned = 0
    for name, column in train.columns.items():
        is_number = name in plan.spellings and plan.columns[name].type.is_number
        if is_number and (name in measured or not features):
            values = column.present.to_numpy()
            sentinel = sentinel_in(values)
            if sentinel is not None and warned < _MAX_WARNINGS:
                warned += 1
                yield Finding(
                    "sentinel",
                    _warning(name, sentinel, float((values == sentinel).mean()), plan),
                    columns=(name,),
                )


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


def _warning(name: str, sentinel: np.generic, share: float, plan: Plan) -> str:
    spelt = float(str(sentinel))  # The shortest decimal, also of a float32.
    marker = int(spelt) if spelt.is_integer() else spelt
    markers = [marker, *(plan.spellings[name].missing or MISSING_MARKERS[1:])]
    return (
        f"Column {name!r} is {marker} in {share:.0%} of train, apart from all its other values. If"
        " that stands for a missing value, list it as `missing`:"
        f" {advice.for_column(name, missing=markers)}."
    )
