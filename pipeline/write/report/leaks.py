"""Finds the features that may leak the label to a model."""

import numpy as np
import pyarrow as pa

from pipeline.plan.plan import Plan
from pipeline.write.report.sample import ENOUGH, SplitSample
from transforms.columns.raw_column import RawColumn, inputs_for

_GIVEAWAY = 0.05


def derived_readers(label: RawColumn, plan: Plan) -> dict[str, str]:
    """Returns each derived feature column that reads a source of the label, with those sources."""
    derived = [column for column in plan.model_columns if column.name in plan.config.derive]
    shared = {column.name: sorted(column.lineage & label.lineage) for column in derived}
    return {
        name: "of " + ", ".join(map(repr, sources)) for name, sources in shared.items() if sources
    }


def determining(label: RawColumn, plan: Plan) -> list[str]:
    """Returns the columns that a label is derived from, if features read all of them."""
    read = {column.name for column in inputs_for(plan.model_columns)}
    sources = [column.name for column in label.inputs]
    return sources if label.name in plan.config.derive and read.issuperset(sources) else []


def giveaways(label: RawColumn, train: SplitSample, plan: Plan) -> list[str]:
    """Returns the columns that all but determine the label.

    It sorts the rows by each column, and checks whether neighbouring rows then have much closer
    labels than they do in a random order.
    """
    if label.shape or label.name not in train.columns:
        return []
    labels = train.columns[label.name].values
    ranks = np.unique(_codes(labels), return_inverse=True)[1]
    is_class = labels.type == pa.string()

    def gaps(order: np.ndarray) -> np.ndarray:
        steps = np.abs(np.diff(ranks[order]))
        return steps > 0 if is_class else steps

    # The rows of a group are neighbours in the sample, so the order must be shuffled again.
    mixed = np.random.default_rng(0).permutation(len(ranks))
    by_chance = gaps(mixed)
    if np.count_nonzero(by_chance) < ENOUGH:
        return []
    leaking, served = [], {column.name for column in plan.model_columns}
    for name, column in train.columns.items():
        if name in served and not plan.columns[name].shape:
            values = column.values
            codes = _codes(values)
            order = mixed[np.argsort(codes[mixed], kind="stable")]
            between = gaps(order)
            if values.type == pa.string():  # Only equal strings are neighbours.
                between = between[np.diff(codes[order]) == 0]
            if 2 * len(between) > len(ranks) and between.mean() < _GIVEAWAY * by_chance.mean():
                leaking.append(name)
    return leaking


def _codes(values: pa.Array) -> np.ndarray:
    return (values.dictionary_encode().indices if values.type == pa.string() else values).to_numpy()
