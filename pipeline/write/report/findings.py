"""Warnings that the samples give cause for. Each names a few columns at most, and the fix."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from pipeline.input.parsing import strings
from pipeline.output.manifest import Baseline, Distribution
from pipeline.plan.features import BoundLabel
from pipeline.plan.plan import Plan
from pipeline.write.report import leaks
from pipeline.write.report.baseline import unknown_rate
from pipeline.write.report.distributions import drift
from pipeline.write.report.sample import ENOUGH, Samples, SplitSample, train_of
from transforms.features.stored import StoredFeatures
from transforms.ops.interfaces import ReadsNumbers

_UNKNOWN, _EMPTY = 0.2, 0.5
_NAMED = 5
_MESSAGES = r"""^\[\s*\{\s*["'](role|content)["']\s*:"""

Distributions = Mapping[str, Distribution]


def findings(
    own: Baseline, samples: Samples, features: StoredFeatures, plan: Plan
) -> Iterator[str]:
    """Yields every warning, given the baseline of these same samples."""
    train = train_of(samples, plan)
    others = {name: one for name, one in samples.items() if one is not train}
    columns = own.columns
    for label in () if plan.shape.serves_label_column else plan.labels:
        yield from _leaks(label, train, plan)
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
        " or `min_count`, loosen that. For text, try subwords. If it is an id, leave it out.",
    )
    yield from _about(
        "Column",
        _conversations(train),
        "holds conversations, whose JSON is read as one plain string. The op `chat` applies a"
        " model's template to them, and masks the loss.",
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


def _leaks(label: BoundLabel, train: SplitSample, plan: Plan) -> Iterator[str]:
    named = f"the label {label.name!r}" if plan.config.targets.is_list else "the label"
    remedy = "Leave it out unless it is known before the label is."
    derived = leaks.derived_readers(label.column, plan)
    yield from _about("Derived column", derived, f"is made of a column of {named}. {remedy}")
    if sources := leaks.determining(label.column, plan):
        yield (
            f"Features read all that {named} is derived from: {', '.join(map(repr, sources))}."
            " List under `drop` what is not known before the label is."
        )
    giveaways = dict.fromkeys(leaks.giveaways(label.column, train, plan), "")
    yield from _about(
        "Column", giveaways, f"all but gives {named} away, so it may be a leak. {remedy}"
    )


def _drifts(columns: Distributions, sample: SplitSample, plan: Plan) -> dict[str, str]:
    """What decides the split differs by design."""
    config = plan.config
    spared = {*config.split.skewed_columns(), *config.shape.placing_columns}
    spared |= set(plan.prepare.unit_columns if config.has_own_key else ())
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


def _unknowns(others: list[SplitSample], features: StoredFeatures) -> dict[str, str]:
    rates = {name: unknown_rate(others, name, one) for name, one in features.items() if others}
    return {
        name: f"{one[0]:.0%}"
        for name, one in rates.items()
        if one and one[0] > _UNKNOWN and one[1] >= ENOUGH
    }


def _conversations(train: SplitSample) -> dict[str, str]:
    texts = {name: one.present for name, one in train.columns.items()}
    return {
        name: ""
        for name, values in texts.items()
        if values.type == pa.string() and strings.share(values[:ENOUGH], _MESSAGES) > 0.5
    }


def _constants(train: SplitSample, plan: Plan) -> dict[str, str]:
    """A scaler has seen all of train, and warns by itself."""
    features = plan.dag.features.values()
    warning = [
        one
        for one in features
        if any(isinstance(op, ReadsNumbers) and op.warns_if_constant for op in one.ops)
    ]
    scaled = {one.column.name for one in warning if one.column}
    return {
        name: ""
        for name, one in train.columns.items()
        if len(one.values) >= ENOUGH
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
        and one.count >= ENOUGH
        and (name in filled or not plan.dag.features)
    }


def _unmasked(columns: Distributions, plan: Plan) -> dict[str, str]:
    whole = [name for name in columns if not plan.columns[name].type.has_storable_gaps]
    given = {column.name for column in plan.function_columns}
    return {name: "" for name in whole if name in given and columns[name].missing}
