"""Ops that give ids with no vocabulary."""

from collections.abc import Sequence
from typing import Any

import pydantic

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import CATEGORIES, Op, one_category
from transforms.ops.categories.vocabulary import MISSING_ID
from transforms.ops.interfaces import Combining


class Hash(Op):
    """Gives 0 for a missing value, and spreads all others over 1..buckets-1 with FarmHash.

    Attributes:
        buckets: How many ids there are.
    """

    takes = CATEGORIES
    gives = "ids"

    buckets: int = pydantic.Field(ge=2, lt=2**63)

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        return {"size": self.buckets}

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        ids = tf.strings.to_hash_bucket_fast(values, self.buckets - 1) + 1
        return tf.where(tf.equal(values, ""), tf.constant(MISSING_ID, tf.int64), ids)


class Cross(Hash, Combining):
    """Hashes the combination of several columns, or of features that bucket a number or a time.

    Attributes:
        columns: The columns or the features to combine.
    """

    takes = (*CATEGORIES, "ids")
    on_lists = "never"

    columns: tuple[str, ...] = pydantic.Field(min_length=2)

    @property
    def sources(self) -> tuple[str, ...]:
        return self.columns

    def combine(self, values: Sequence[Tensor]) -> Tensor:
        return one_category(values)
