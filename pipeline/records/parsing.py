"""Parses stored records with TensorFlow, from the manifest alone."""

import math
from collections.abc import Mapping
from typing import Any

from transforms.lazy import Tensor, tf

Features = Mapping[str, Mapping[str, Any]]


def parse(records: Tensor, features: Features) -> dict[str, Tensor]:
    """Returns the features of a batch of records."""
    parsed = tf.io.parse_example(records, {name: _spec(one) for name, one in features.items()})
    return {name: _shaped(parsed[name], one["shape"]) for name, one in features.items()}


def _spec(feature: Mapping[str, Any]) -> Any:
    dtype = tf.as_dtype(feature["dtype"])
    if feature.get("sparse"):
        return tf.io.VarLenFeature(dtype)
    if None in feature["shape"]:
        return tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)
    return tf.io.FixedLenFeature(feature["shape"], dtype)


def _shaped(values: Tensor, shape: list[Any]) -> Tensor:
    if len(shape) < 2 or shape[0] is not None:
        return values
    items = tf.reshape(values.values, [-1, *shape[1:]])
    bounds = values.row_splits // math.prod(shape[1:])
    return tf.RaggedTensor.from_row_splits(items, bounds, validate=False)
