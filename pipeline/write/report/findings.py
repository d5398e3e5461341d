"""Warnings that are based on the samples. Each names at most a few columns, and the fix."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from pipeline.input.parsing import strings
from pipeline.messages.findings import Finding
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
    baseline: Baseline, samples: Samples, features: StoredFeatures, plan: Plan
) -> Iterator[Finding]:
    """Yields every warning. `baseline` describes these same samples."""
    train = train_of(samples, plan)
    held_out = {name: sample for name, sample in samples.items() if sample is not train}
    columns = baseline.columns
    for label in () if plan.shape.serves_label_column else plan.labels:
        yield from _leaks(label, train, plan)
    for split, sample in held_out.items():
        yield from _about(
            "drift",
            "Column",
            _drifts(columns, sample, plan),
            f"has drifted: it differs between {plan.train!r} and {split!r}. Check that both come"
            " from one source, in the same units.",
        )
    yield from _about(
        "unknown_values",
        "Feature",
        _unknowns(list(held_out.values()), features),
        "meets many values outside train that are unknown to its vocabulary. If it has a `top_k`"
        " or `min_count`, loosen that. For text, try subwords. If it is an id, leave it out.",
    )
    yield from _about(
        "conversations",
        "Column",
        _conversations(train),
        "holds conversations, whose JSON is read as one plain string. The op `chat` applies a"
        " model's template to them, and masks the loss.",
    )
    yield from _about(
        "mostly_empty",
        "Column",
        _mostly_empty(columns, plan),
        "is mostly empty in train. Check its `missing` markers, or give its feature"
        " `flag_missing: true`.",
    )
    yield from _about(
        "constant",
        "Column",
        _constants(train, plan),
        "is constant in the sample of train. Check its source, or leave it out.",
    )


def _about(code: str, kind: str, figures: Mapping[str, str], predicate: str) -> Iterator[Finding]:
    """Yields one warning about all the names in `figures`, if there are any.

    `figures` maps each name to a figure that is shown beside it, or to an empty string.
    """
    names = [f"{name!r} ({figure})" if figure else repr(name) for name, figure in figures.items()]
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    if names:
        listed = f"Each of the {kind.lower()}s {', '.join(names[:_NAMED])}{more}"
        subject = listed if len(names) > 1 else f"{kind} {names[0]}"
        yield Finding(code, f"{subject} {predicate}", columns=tuple(figures))


def _leaks(label: BoundLabel, train: SplitSample, plan: Plan) -> Iterator[Finding]:
    named = f"the label {label.name!r}" if plan.config.targets.is_list else "the label"
    remedy = "Leave it out unless it is known before the label is."
    derived = leaks.derived_readers(label.column, plan)
    yield from _about(
        "possible_leak", "Derived column", derived, f"is made of a column of {named}. {remedy}"
    )
    if sources := leaks.determining(label.column, plan):
        yield Finding(
            "possible_leak",
            f"Features read all that {named} is derived from: {', '.join(map(repr, sources))}."
            " List under `drop` what is not known before the label is.",
            columns=tuple(sources),
        )
    giveaways = dict.fromkeys(leaks.giveaways(label.column, train, plan), "")
    yield from _about(
        "possible_leak",
        "Column",
        giveaways,
        f"all but gives {named} away, so it may be a leak. {remedy}",
    )


def _drifts(columns: Distributions, sample: SplitSample, plan: Plan) -> dict[str, str]:
    """Returns the columns that differ from train, each with its drift, the largest first.

    The columns that decide the split differ by design, and are excluded.
    """
    config = plan.config
    excluded = {*config.split.skewed_columns(), *config.shape.placing_columns}
    excluded |= set(plan.prepare.unit_columns if config.has_own_key else ())
    gaps = {
        name: drift(columns[name], column)
        for name, column in sample.columns.items()
        if name not in excluded
    }
    return {
        name: f"{gaps[name]:.0%} of its rows"
        for name in sorted(gaps, key=lambda name: -gaps[name])
        if gaps[name]
    }


def _unknowns(held_out: list[SplitSample], features: StoredFeatures) -> dict[str, str]:
    figures = {}
    for name, feature in features.items() if held_out else ():
        rate, count = unknown_rate(held_out, name, feature) or (0, 0)
        if rate > _UNKNOWN and count >= ENOUGH:
            figures[name] = f"{rate:.0%}"
    return figures


def _conversations(train: SplitSample) -> dict[str, str]:
    texts = {name: column.present for name, column in train.columns.items()}
    return {
        name: ""
        for name, values in texts.items()
        if values.type == pa.string() and strings.share(values[:ENOUGH], _MESSAGES) > 0.5
    }


def _constants(train: SplitSample, plan: Plan) -> dict[str, str]:
    """Returns the columns that are constant in train's sample.

    A scaled column is excluded, because its scaler has seen all of train and warns by itself.
    In new data no scaler is fitted, and a time is excluded, since the data may be of one day.
    """
    features = plan.dag.features.values()
    with_scaler = [
        feature
        for feature in features
        if any(isinstance(op, ReadsNumbers) and op.warns_if_constant for op in feature.ops)
    ]
    excluded = {feature.column.name for feature in with_scaler if feature.column}
    if plan.config.transform_from:
        excluded = {name for name in train.columns if plan.columns[name].type.is_time}
    return {
        name: ""
        for name, column in train.columns.items()
        if len(column.values) >= ENOUGH
        and not (column.missing.any() or name in excluded)
        and len(column.values.unique()) == 1
    }


def _mostly_empty(columns: Distributions, plan: Plan) -> dict[str, str]:
    """Returns the columns that are mostly missing, each with its share of missing values.

    Categories and flagged features are excluded: their id or flag tells a model of a missing value.
    """
    filled = [
        feature.column.name
        for feature in plan.dag.features.values()
        if feature.column
        and not feature.column.type.is_text
        and not feature.extra_names
        and "float" in feature.ops[0].takes
    ]
    return {
        name: f"{distribution.missing:.0%}"
        for name, distribution in columns.items()
        if distribution.missing > _EMPTY
        and distribution.count >= ENOUGH
        and (name in filled or not plan.dag.features)
    }
