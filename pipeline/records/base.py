"""The base of all record formats, which encode a column at a time and parse by the manifest."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from transforms.columns.tensors import Lists, Values
from transforms.features.stored import StoredFeature, StoredFeatures
from transforms.lazy import Tensor, tf


class Encoding:
    """A format of record.

    Attributes:
        has_steps: Whether the format keeps a record's steps apart, so each step can hold a list.
        lists_are_steps: Whether the items of a list are the steps, if a record has one row.
        is_ranking: Whether a record is a group whose rows have no order, and load with a mask.
        is_plain_example: Whether readers of tf.Examples, such as TFDS, can parse the records.
    """

    has_steps: ClassVar[bool] = False
    lists_are_steps: ClassVar[bool] = False
    is_ranking: ClassVar[bool] = False
    is_plain_example: ClassVar[bool] = False

    def encode(self, values: Mapping[str, Values], features: StoredFeatures) -> pa.BinaryArray:
        """Returns a serialized record for each row of the values. At least one row is needed."""
        raise NotImplementedError

    def parse(self, records: Tensor, features: StoredFeatures) -> dict[str, Tensor]:
        """Returns some features of a batch of records, as they are stored."""
        raise NotImplementedError


def spec(feature: StoredFeature) -> Any:
    """Returns how `tf.io.parse_example` is to read a feature."""
    dtype = tf.as_dtype(feature.dtype)
    if feature.sparse:
        return tf.io.VarLenFeature(dtype)
    if feature.is_ragged:
        return tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)
    return tf.io.FixedLenFeature(feature.shape, dtype)


def context_and_steps(features: StoredFeatures) -> tuple[StoredFeatures, StoredFeatures]:
    """Returns the context features, and the step features with the shape of a single step.

    A context feature is stored once for a record, and a step feature once for each step.
    """
    context = {name: feature for name, feature in features.items() if not feature.steps}
    steps = {
        name: feature.model_copy(update={"shape": feature.shape[1:]})
        for name, feature in features.items()
        if feature.steps
    }
    return context, steps


def as_steps(values: Values) -> Lists:
    """Returns the steps of all records end to end, with the bounds between the records."""
    if isinstance(values, Lists):
        return values
    records, steps, *rest = values.shape
    return Lists(values.reshape(-1, *rest), np.arange(records + 1) * steps)


def in_records(steps: Tensor, bounds: Tensor, feature: StoredFeature) -> Tensor:
    """Divides the parsed steps of a batch among its records."""
    if feature.is_ragged:
        return tf.RaggedTensor.from_row_splits(steps, bounds, validate=False)
    return tf.reshape(steps, [-1, *feature.shape])
