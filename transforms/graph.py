"""Builds the tf.Transform `preprocessing_fn` of fitted features."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from transforms.columns import MISSING_INT, NAN, RawColumn, as_numbers, as_text
from transforms.features import STATISTICS, Feature
from transforms.fitting import Fitted
from transforms.lazy import Tensor, tf
from transforms.ops.base import FEATURE_OPTIONS, NumberOp, per_feature
from transforms.ops.hashing import Cross
from transforms.ops.image import Image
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
    columns = {column.name: column for feature in features for column in feature.columns}
    items = {name: _items(inputs[name], column) for name, column in columns.items()}
    outputs: dict[str, Tensor] = {}
    for feature, values, missing in _start(items, features, fitted, label, outputs):
        last, own = feature.ops[-1], fitted[feature.name]
        for op in feature.ops:
            if not isinstance(op, NumberOp) and op.on_lists != "whole":
                values = op.apply(values, own)
        values = _in_rows(values, feature, inputs)
        outputs[feature.name] = last.apply(values, own) if last.on_lists == "whole" else values
        extras = list(last.describe(values))
        if feature.flag_missing:
            extras.append(_in_rows(tf.cast(missing, tf.int64), feature, inputs))
        outputs |= zip(feature.extra_names, extras, strict=True)
    return outputs


def text_of(feature: Feature, raw: Tensor) -> Tensor:
    """Returns the text that a feature's first op gets."""
    return _categories(feature, {feature.column.name: raw}, {})[1]


def apply_prefix(feature: Feature, block: Tensor) -> Tensor:
    """Runs the ops that come before the summary, on a block from `as_numbers`."""
    for op in feature.prefix:
        block = op.apply_to_block(block, ())
    return block


def _items(raw: Tensor, column: RawColumn) -> Tensor:
    """Ops see a list column as one long column of items."""
    return tf.reshape(raw.values if column.is_ragged else raw, [-1]) if column.shape else raw


def _in_rows(items: Tensor, feature: Feature, inputs: Mapping[str, Tensor]) -> Tensor:
    """Undoes `_items`."""
    if not feature.columns or not (column := feature.column).shape:
        return items
    values = tf.reshape(items, [-1, *filter(None, column.shape), *items.shape[1:]])
    return inputs[column.name].with_values(values) if column.is_ragged else values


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
        if isinstance(feature.ops[0], Keep | Image) and feature.column.type != "string":
            yield _kept(feature, inputs[feature.column.name], fitted[feature.name])
        elif not feature.is_number:
            yield _categories(feature, inputs, outputs)


def _blocks(features: Sequence[Feature], label: str | None) -> list[list[Feature]]:
    """Groups the number features that run the same ops.

    The label's column stays apart, or its block could not be computed without it at serving time.
    So does each list, which has its own number of items.
    """
    blocks = defaultdict(list)
    for feature in features:
        if feature.is_number:
            ops = [op.model_dump_json(exclude=set(FEATURE_OPTIONS)) for op in feature.ops]
            apart = feature.name if feature.column.shape else feature.column.name == label
            blocks[apart, feature.column.dtype, *ops].append(feature)
    return list(blocks.values())


def _numbers(
    features: Sequence[Feature], inputs: Mapping[str, Tensor], fitted: Sequence[Fitted]
) -> Iterator[_Started]:
    block = as_numbers([inputs[feature.column.name] for feature in features])
    if channels := (first := features[0]).channels:
        block = tf.transpose(tf.reshape(block, [-1, channels]))
        own = [fitted[0].channel(index) for index in range(channels)]
        values, missing = _computed(block, [first] * channels, own)
        values, missing = (tf.reshape(tf.transpose(one), [-1]) for one in (values, missing))
        yield first, values, missing
        return
    block, missing = _computed(block, features, fitted)
    for index, (feature, values) in enumerate(zip(features, tf.unstack(block), strict=True)):
        yield feature, values, missing[index] if feature.flag_missing else None


def _computed(
    block: Tensor, features: Sequence[Feature], fitted: Sequence[Fitted]
) -> tuple[Tensor, Tensor]:
    """Returns a block after its number ops, and where it was missing."""
    block = apply_prefix(first := features[0], block)
    missing = ~tf.math.is_finite(block)
    block = tf.where(missing, _fills(features, fitted), block)
    for op in first.ops[len(first.prefix) :]:
        if isinstance(op, NumberOp):
            block = op.apply_to_block(block, fitted)
    if first.ops[-1].gives == "float":
        block = tf.cast(tf.clip_by_value(block, -_FLOAT32_MAX, _FLOAT32_MAX), tf.float32)
    return block, missing


def _fills(features: Sequence[Feature], fitted: Sequence[Fitted]) -> Tensor:
    """A statistic is of values that have been through the prefix, and a constant has yet to be."""
    constants = [NAN if one.fill in STATISTICS else float(one.fill or 0) for one in features]
    constant = apply_prefix(features[0], per_feature(constants))
    statistic = per_feature([one.values.get("fill", 0.0) for one in fitted])
    return tf.where(tf.math.is_finite(constant), constant, statistic)


def _kept(feature: Feature, raw: Tensor, fitted: Fitted) -> _Started:
    if feature.column.type == "image":
        return feature, raw, tf.equal(raw, "")
    values = tf.bitcast(raw, tf.float64) if feature.column.type == "float64" else raw
    is_float = values.dtype.is_floating
    missing = tf.math.is_nan(values) if is_float else tf.equal(values, MISSING_INT)
    if (fill := fitted.values.get("fill", feature.fill)) is not None:
        constant = tf.constant(fill if is_float else round(fill), values.dtype)
        raw = tf.where(missing, tf.bitcast(constant, raw.dtype), raw)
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
