"""Parses a request of serialized tf.Examples into raw tensors."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from transforms.columns.base import ColumnType
from transforms.columns.raw_column import RawColumn
from transforms.columns.tensors import in_shape
from transforms.lazy import Tensor, tf
from transforms.serving.checks import require


def parsed(
    examples: Tensor,
    needed: Sequence[str],
    columns: Mapping[str, RawColumn],
    prepared: Collection[str],
) -> dict[str, Tensor]:
    """Returns the raw tensors of the `needed` columns. A key that is left out is missing.

    The request fails for a needed key in another letter case, and if it lacks a `prepared` one.
    """
    keys = _keys(examples)
    unknown = tf.raw_ops.ListDiff(x=tf.reshape(keys, [-1]), y=list(columns)).out
    folded = tf.strings.lower(tf.strings.strip(unknown), encoding="utf-8")
    harmless = tf.raw_ops.ListDiff(x=folded, y=[name.lower() for name in needed]).out
    misspelt = tf.raw_ops.ListDiff(x=folded, y=harmless).out
    message = "A key has other letter case or spaces than its column's name:"
    examples = require(examples, tf.zeros_like(misspelt, tf.bool), message, misspelt)
    for name in filter(prepared.__contains__, needed):
        message = f"An example lacks the prepared column {name!r}. Send it even if it is missing."
        examples = require(examples, tf.reduce_any(keys == name, axis=1), message)
    # Without the cache, each column adds a default of its own to the graph.
    feature_of = functools.cache(_feature)
    features = {name: feature_of(columns[name].type, columns[name].shape) for name in needed}
    values = tf.io.parse_example(examples, features)
    return {name: in_shape(values[name], columns[name].shape) for name in needed}


def _keys(examples: Tensor) -> Tensor:
    """Returns each example's keys, padded with empty strings."""

    def field(messages: Tensor, message_type: str, name: str) -> Tensor:
        return tf.io.decode_proto(
            messages, f"tensorflow.{message_type}", [name], [tf.string]
        ).values[0]

    entries = field(field(examples, "Example", "features")[:, 0], "Features", "feature")
    return field(entries, "Features.FeatureEntry", "key")[:, :, 0]


def _feature(kind: ColumnType, shape: tuple[int | None, ...]) -> Any:
    if None in shape:
        return tf.io.RaggedFeature(kind.dtype, row_splits_dtype=tf.int64)
    default = tf.constant(kind.missing_value, kind.dtype, shape)
    return tf.io.FixedLenFeature(shape, default.dtype, default)
