"""What the record formats share: the manifest's entry for a feature, in TensorFlow's terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from transforms.lazy import Tensor, tf
from transforms.tensors import Lists, Values

Feature = Mapping[str, Any]
Features = Mapping[str, Feature]


def spec(feature: Feature) -> Any:
    dtype = tf.as_dtype(feature["dtype"])
    if feature.get("sparse"):
        return tf.io.VarLenFeature(dtype)
    if None in feature["shape"]:
        return tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)
    return tf.io.FixedLenFeature(feature["shape"], dtype)


def context_and_steps(features: Features) -> tuple[Features, Features]:
    """Returns the features that a record has once, and the others as one of its steps has them."""
    context = {name: one for name, one in features.items() if not one.get("steps")}
    others = {name: one for name, one in features.items() if name not in context}
    return context, {name: {**one, "shape": one["shape"][1:]} for name, one in others.items()}


def as_steps(values: Values) -> Lists:
    if isinstance(values, Lists):
        return values
    records, steps, *rest = values.shape
    return Lists(values.reshape(-1, *rest), np.arange(records + 1) * steps)


def in_records(steps: Tensor, bounds: Tensor, feature: Feature) -> Tensor:
    """Divides the parsed steps of a batch among its records."""
    if None in feature["shape"]:
        return tf.RaggedTensor.from_row_splits(steps, bounds, validate=False)
    return tf.reshape(steps, [-1, *feature["shape"]])
