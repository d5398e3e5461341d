"""Warnings that the samples give cause for. Each names a few columns at most, and the fix."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from pipeline.output.manifest import Baseline, Distribution
from pipeline.planning.plan import Plan
from pipeline.report.baseline import unknown_rate
from pipeline.report.distributions import drift
from pipeline.report.sample import Sample, Samples, train_of
from transforms.stored import StoredFeatures

_ENOUGH = 30
"""Fewer values than this say too little."""
_UNKNOWN, _EMPTY, _GIVEAWAY = 0.2, 0.5, 0.05
_NAMED = 5

Distributions = Mapping[str, Distribution]


def findings(
    own: Baseline, samples: Samples, features: StoredFeatures, plan: Plan
) -> Iterator[str]:
    """Yields every warning, given the baseline of these same samples."""
    train = train_of(samples, plan)
    others = {name: one for name, one in samples.items() if one is not train}
    columns = own.columns
    yield from _about(
        "Column",
        _giveaways(train, plan),
        "all but gives the label away. Leave it out unless it is known before the label is.",
    )
    for split, sample in others.items():
        yield from _about(
            "Column",
            _drifts(columns, sample, plan),
            f"has drifted: it differs between {plan.train!r} and {split!r}. Check that both come"
            " from one source, in the same units.",
        )
    yield from _about(
        "Feature",
        _unknowns(list(others.values()), features),
        "meets many values outside train that are unknown to its vocabulary. If it has a `top_k`"
        " or `min_count`, loosen that. Otherwise use subwords for text, and leave out an id.",
    )
    yield from _about(
        "Column",
        _mostly_empty(columns, plan),
        "is mostly empty in train. Check its `missing` markers, or give its feature"
        " `flag_missing: true`.",
    )
    yield from _about(
        "Column",
        _constants(train, plan),
        "is constant in the sample of train. Check its source, or leave it out.",
    )
    yield from _about(
        "Column",
        _unmasked(columns, plan),
        "has missing values, which reach your function as the smallest int64. Mask them there, or"
        " set its type to float to get NaN.",
    )


def _about(kind: str, found: Mapping[str, str], predicate: str) -> Iterator[str]:
    """`found` has a figure, or "", for each name."""
    names = [f"{name!r} ({figure})" if figure else repr(name) for name, figure in found.items()]
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    if len(names) > 1:
        yield f"Each of the {kind.lower()}s {', '.join(names[:_NAMED])}{more} {predicate}"
    elif names:
        yield f"{kind} {names[0]} {predicate}"


def _drifts(columns: Distributions, sample: Sample, plan: Plan) -> dict[str, str]:
    """What decides the split differs by design."""
    config = plan.config
    spared = {*config.split.skewed_columns(len(plan.spellings)), *config.shape.placing_columns}
    gaps = {
        name: drift(columns[name], one)
        for name, one in sample.columns.items()
        if name not in spared
    }
    return {
        name: f"{gaps[name]:.0%} of its rows"
        for name in sorted(gaps, key=lambda name: -gaps[name])
        if gaps[name]
    }


def _unknowns(others: list[Sample], features: StoredFeatures) -> dict[str, str]:
    rates = {name: unknown_rate(others, name, one) for name, one in features.items() if others}
    return {
        name: f"{one[0]:.0%}"
        for name, one in rates.items()
        if one and one[0] > _UNKNOWN and one[1] >= _ENOUGH
    }


def _constants(train: Sample, plan: Plan) -> dict[str, str]:
    """A scaler has seen all of train, and warns by itself."""
    features = plan.dag.features.values()
    warning = [one for one in features if any(op.warns_if_constant for op in one.ops)]
    scaled = {one.column.name for one in warning if one.column}
    return {
        name: ""
        for name, one in train.columns.items()
        if len(one.values) >= _ENOUGH
        and not (one.missing.any() or name in scaled)
        and len(one.values.unique()) == 1
    }


def _mostly_empty(columns: Distributions, plan: Plan) -> dict[str, str]:
    """An id for a missing category, or a flag, tells a model all there is to know."""
    filled = [
        one.column.name
        for one in plan.dag.features.values()
        if one.column
        and not one.column.type.is_text
        and not one.extra_names
        and "float" in one.ops[0].takes
    ]
    return {
        name: f"{one.missing:.0%}"
        for name, one in columns.items()
        if one.missing > _EMPTY
        and one.count >= _ENOUGH
        and (name in filled or not plan.dag.features)
    }


def _unmasked(columns: Distributions, plan: Plan) -> dict[str, str]:
    whole = [name for name in columns if not plan.columns[name].type.has_storable_gaps]
    return {name: "" for name in whole if plan.config.preprocessing_fn and columns[name].missing}


def _giveaways(train: Sample, plan: Plan) -> dict[str, str]:
    """Sorts the rows by each column, and sees whether that sorts out their labels too."""
    if not plan.label or plan.label.column.shape or plan.config.shape.serves_label_column:
        return {}
    label = plan.label.column.name
    if label not in train.columns:
        return {}
    given = train.columns[label].values
    ranks = np.unique(_codes(given), return_inverse=True)[1]
    is_class = given.type == pa.string()

    def gaps(order: np.ndarray) -> np.ndarray:
        steps = np.abs(np.diff(ranks[order]))
        return steps > 0 if is_class else steps

    mixed = np.random.default_rng(0).permutation(len(ranks))  # The rows of a group are neighbours.
    by_chance = gaps(mixed)
    if np.count_nonzero(by_chance) < _ENOUGH:
        return {}
    found = {}
    for name, column in train.columns.items():
        if name != label and not plan.columns[name].shape:
            values = column.values
            codes = _codes(values)
            order = mixed[np.argsort(codes[mixed], kind="stable")]
            between = gaps(order)
            if values.type == pa.string():  # Only equal strings are neighbours.
                between = between[np.diff(codes[order]) == 0]
            if 2 * len(between) > len(ranks) and between.mean() < _GIVEAWAY * by_chance.mean():
                found[name] = ""
    return found


def _codes(values: pa.Array) -> np.ndarray:
    return (values.dictionary_encode().indices if values.type == pa.string() else values).to_numpy()
