"""Ops that spread ids over a vector."""

from typing import Any

import numpy as np
import pydantic

from transforms.fitting import FitError, FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import CATEGORIES, Op
from transforms.ops.categories.vocabulary import CategoryVocabulary
from transforms.ops.interfaces import Reportable

MAX_WIDTH = 20_000
_VOCABULARY_OPTIONS = ("top_k", "min_count", "vocabulary")


class OneHot(Reportable):
    """Gives a float vector with a 1 at the id. On a raw column it fits a vocabulary first.

    Attributes:
        top_k: Only this many of the commonest values get an id.
        min_count: Only values that train has this often get an id.
        vocabulary: A name, and not a file. Features that give the same name share their ids.
    """

    takes = ("ids",)
    reads = "raw"
    gives = "indicators"
    inverts_to_text = False

    top_k: pydantic.PositiveInt | None = None
    min_count: pydantic.PositiveInt = 1
    vocabulary: str | None = None

    def expand(self, taken: str) -> list[Op]:
        options = self.model_dump(include=set(_VOCABULARY_OPTIONS), exclude_defaults=True)
        if taken in CATEGORIES:
            return [CategoryVocabulary(op="vocabulary", **options), self]
        if options:
            raise ValueError(
                "`top_k`, `min_count` and `vocabulary` belong to the op before one_hot, which"
                " makes the ids"
            )
        return [self]

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        size = fitting.earlier["size"]
        if size > MAX_WIDTH:
            raise FitError(
                f"Feature {fitting.name!r} would be {size:,} wide, and {self.op} allows"
                f" {MAX_WIDTH:,}. Set `top_k`, or store ids for an embedding instead."
            )
        return {"size": size}

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return tf.one_hot(values, fitted["size"], dtype=tf.float32)

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return tf.argmax(values, axis=-1)

    def ids_in(self, stored: np.ndarray) -> np.ndarray:
        return stored.nonzero()[-1]


class MultiHot(OneHot):
    """Gives one float vector for a list of ids, with a 1 at each."""

    gives = "final"
    on_lists = "whole"

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        if not isinstance(values, tf.RaggedTensor):
            values = tf.RaggedTensor.from_tensor(values)
        ids, width = values.values, fitted["size"]
        # A negative id stays negative, and so is skipped below.
        cells = tf.where(ids < 0, ids, values.value_rowids() * width + ids)
        counts = tf.math.unsorted_segment_sum(tf.ones_like(ids), cells, values.nrows() * width)
        return tf.cast(tf.reshape(counts, [-1, width]) > 0, tf.float32)

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        """Returns the ids whose score is over a half."""
        ids = tf.broadcast_to(tf.range(fitted["size"], dtype=tf.int64), tf.shape(values))
        return tf.ragged.boolean_mask(ids, tf.cast(values, tf.float32) > 0.5)
