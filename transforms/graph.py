"""Builds the tf.Transform `preprocessing_fn` of fitted features."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from transforms.columns import MISSING_INT, NAN, as_numbers, as_text
from transforms.features import STATISTICS, Feature
from transforms.fitting import Fitted
from transforms.lazy import Tensor, tf
from transforms.ops.base import FEATURE_OPTIONS, NumberOp, per_feature
from transforms.ops.hashing import Cross
from transforms.ops.keep import Keep

_FLOAT32_MAX = float(np.finfo(np.float32).max)

_Started = tuple[Feature, Tensor, Tensor | None]
"""A feature, its values after any number ops, and where they were missing if it is to say so."""


def preprocess(
    inputs: Mapping[str, Tensor],
    features: Sequence[Feature],
    fitted: Mapping[str, Fitted],
    label: str | None,
) -> dict[str, Tensor]:
    """Returns the stored features for a batch of raw tensors."""
    outputs: dict[str, Tensor] = {}
    for feature, values, missing in _start(inputs, features, fitted, label, outputs):
        for op in feature.ops:
            if not isinstance(op, NumberOp):
                values = op.apply(values, fitted[feature.name])
        outputs[feature.name] = values
        if feature.flag_missing:
            outputs[feature.flag_name] = tf.cast(missing, tf.int64)
    return outputs


def text_of(feature: Feature, raw: Tensor) -> Tensor:
    """Returns the text that a feature's first op gets."""
    return _categories(feature, {feature.column.name: raw}, {})[1]


def apply_prefix(feature: Feature, block: Tensor) -> Tensor:
    """Runs the ops that come before the summary, on a block from `as_numbers`."""
    for op in feature.prefix:
        block = op.apply_to_block(block, ())
    return block


def _start(
    inputs: Mapping[str, Tensor],
    features: Sequence[Feature],
    fitted: Mapping[str, Fitted],
    label: str | None,
    outputs: Mapping[str, Tensor],
) -> Iterator[_Started]:
    """Yields numbers first, so that a cross finds their buckets among the `outputs` so far."""
    for block in _blocks(features, label):
        yield from _numbers(block, inputs, [fitted[feature.name] for feature in block])
    for feature in features:
        if isinstance(feature.ops[0], Keep) and feature.column.type != "string":
            yield _kept(feature, inputs[feature.column.name], fitted[feature.name])
        elif not feature.is_number:
            yield _categories(feature, inputs, outputs)


def _blocks(features: Sequence[Feature], label: str | None) -> list[list[Feature]]:
    """Groups the number features that run the same ops.

    The label's column stays apart, or its block could not be computed without it at serving time.
    """
    blocks = defaultdict(list)
    for feature in features:
        if feature.is_number:
            ops = [op.model_dump_json(exclude=set(FEATURE_OPTIONS)) for op in feature.ops]
            blocks[feature.column.name == label, feature.column.dtype, *ops].append(feature)
    return list(blocks.values())


def _numbers(
    features: Sequence[Feature], inputs: Mapping[str, Tensor], fitted: Sequence[Fitted]
) -> Iterator[_Started]:
    first = features[0]
    block = apply_prefix(first, as_numbers([inputs[feature.column.name] for feature in features]))
    missing = ~tf.math.is_finite(block)
    block = tf.where(missing, _fills(features, fitted), block)
    for op in first.ops[len(first.prefix) :]:
        if isinstance(op, NumberOp):
            block = op.apply_to_block(block, fitted)
    if first.ops[-1].gives == "float":
        block = tf.cast(tf.clip_by_value(block, -_FLOAT32_MAX, _FLOAT32_MAX), tf.float32)
    for index, (feature, values) in enumerate(zip(features, tf.unstack(block), strict=True)):
        yield feature, values, missing[index] if feature.flag_missing else None


def _fills(features: Sequence[Feature], fitted: Sequence[Fitted]) -> Tensor:
    """A statistic is of values that have been through the prefix, and a constant has yet to be."""
    constants = [NAN if one.fill in STATISTICS else float(one.fill or 0) for one in features]
    constant = apply_prefix(features[0], per_feature(constants))
    statistic = per_feature([one.values.get("fill", 0.0) for one in fitted])
    return tf.where(tf.math.is_finite(constant), constant, statistic)


def _kept(feature: Feature, raw: Tensor, fitted: Fitted) -> _Started:
    is_float = feature.column.type == "float"
    missing = tf.math.is_nan(raw) if is_float else tf.equal(raw, MISSING_INT)
    if (fill := fitted.values.get("fill", feature.fill)) is not None:
        raw = tf.where(missing, tf.constant(fill if is_float else round(fill), raw.dtype), raw)
    return feature, raw, missing


def _categories(
    feature: Feature, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]
) -> _Started:
    texts = [
        tf.strings.as_string(outputs[source])
        if isinstance(source, str)
        else as_text(source, inputs[source.name])
        for source in feature.sources
    ]
    text = feature.ops[0].combine(texts) if isinstance(feature.ops[0], Cross) else texts[0]
    if feature.fill is None and not feature.flag_missing:
        return feature, text, None
    missing = tf.equal(text, "")
    if feature.fill is not None:
        text = tf.where(missing, str(feature.fill), text)
    return feature, text, missing
