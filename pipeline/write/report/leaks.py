"""Finds the features that may tell a model its label."""

import numpy as np
import pyarrow as pa

from pipeline.plan.plan import Plan
from pipeline.write.report.sample import ENOUGH, SplitSample
from transforms.columns.raw_column import RawColumn, inputs_for

_GIVEAWAY = 0.05


def derived_readers(label: RawColumn, plan: Plan) -> dict[str, str]:
    """Returns each derived column that is a feature and reads the label's columns, with those."""
    derived = [one for one in plan.model_columns if one.name in plan.config.derive]
    shared = {one.name: sorted(one.lineage & label.lineage) for one in derived}
    return {name: "of " + ", ".join(map(repr, found)) for name, found in shared.items() if found}


def determining(label: RawColumn, plan: Plan) -> list[str]:
    """Returns the columns that a label is derived from, if features read all of them."""
    read = {column.name for column in inputs_for(plan.model_columns)}
    sources = [column.name for column in label.inputs]
    return sources if label.name in plan.config.derive and read.issuperset(sources) else []


def giveaways(label: RawColumn, train: SplitSample, plan: Plan) -> list[str]:
    """Sorts the rows by each column, and sees whether that sorts out their labels too."""
    if label.shape or label.name not in train.columns:
        return []
    given = train.columns[label.name].values
    ranks = np.unique(_codes(given), return_inverse=True)[1]
    is_class = given.type == pa.string()

    def gaps(order: np.ndarray) -> np.ndarray:
        steps = np.abs(np.diff(ranks[order]))
        return steps > 0 if is_class else steps

    mixed = np.random.default_rng(0).permutation(len(ranks))  # The rows of a group are neighbours.
    by_chance = gaps(mixed)
    if np.count_nonzero(by_chance) < ENOUGH:
        return []
    found, served = [], {column.name for column in plan.model_columns}
    for name, column in train.columns.items():
        if name in served and not plan.columns[name].shape:
            values = column.values
            codes = _codes(values)
            order = mixed[np.argsort(codes[mixed], kind="stable")]
            between = gaps(order)
            if values.type == pa.string():  # Only equal strings are neighbours.
                between = between[np.diff(codes[order]) == 0]
            if 2 * len(between) > len(ranks) and between.mean() < _GIVEAWAY * by_chance.mean():
                found.append(name)
    return found


def _codes(values: pa.Array) -> np.ndarray:
    return (values.dictionary_encode().indices if values.type == pa.string() else values).to_numpy()
