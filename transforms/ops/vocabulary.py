"""Ops that number the values seen in the data."""

import hashlib
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from transforms import lookup
from transforms.fitting import Fitted, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import CATEGORIES, Need, Op

MISSING_ID, UNKNOWN_ID, FIRST_ID = 0, 1, 2
UNKNOWN = "<unk>"


class Vocabulary(Op):
    """Gives 0 for missing, 1 for unknown, then train's values by falling count.

    With `oov_buckets`, unknown values are hashed to that many ids after the known ones.
    """

    takes = CATEGORIES
    gives = "ids"

    top_k: pydantic.PositiveInt | None = None
    min_count: pydantic.PositiveInt = 1
    oov_buckets: pydantic.NonNegativeInt = 0

    @property
    def needs(self) -> Need:
        return "counts"

    def select(self, counts: pa.Table) -> pa.Table:
        """Returns the tokens that get ids, in order. It may be applied to disjoint parts first."""
        frequent = counts.filter(pc.greater_equal(counts["count"], self.min_count))
        return frequent.sort_by([("count", "descending"), ("token", "ascending")])[: self.top_k]

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        tokens = self.select(fitting.counts)["token"]
        values: dict[str, Any] = {
            "tokens": len(tokens),
            "size": FIRST_ID + len(tokens) + self.oov_buckets,
        }
        if not len(tokens):
            fitting.warn("has an empty vocabulary, so every value is unknown.")
            return values
        asset = asset_name(fitting.name)
        fitting.assets[asset], escaped = lookup.file_of(tokens)
        return {**values, "asset": asset, "escaped": escaped}

    def apply(self, values: Tensor, fitted: Fitted) -> Tensor:
        unknown = tf.constant(UNKNOWN_ID, tf.int64)
        ids = lookup.ids(values, fitted, FIRST_ID, UNKNOWN_ID) if fitted["tokens"] else unknown
        if self.oov_buckets:
            hashed = tf.strings.to_hash_bucket_fast(values, self.oov_buckets)
            ids = tf.where(ids == unknown, hashed + (FIRST_ID + fitted["tokens"]), ids)
        return tf.where(tf.equal(values, ""), tf.constant(MISSING_ID, tf.int64), ids)

    def invert(self, values: Tensor, fitted: Fitted) -> Tensor:
        words = ["", UNKNOWN, *lookup.tokens_of(fitted)]
        return _gather(words + [UNKNOWN] * (fitted["size"] - len(words)), values)


class Classes(Op):
    """Gives a label's class as 0..k-1, or -1 for none of them. `label` in the config implies it."""

    takes = CATEGORIES
    gives = "ids"

    op: str = "classes"
    classes: tuple[str, ...] | None = None

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        classes = list(self.classes or fitting.classes)
        return {"classes": classes, "size": len(classes)}

    def apply(self, values: Tensor, fitted: Fitted) -> Tensor:
        with tf.init_scope():
            ids = tf.range(fitted["size"], dtype=tf.int64)
            entries = tf.lookup.KeyValueTensorInitializer(fitted["classes"], ids)
            table = tf.lookup.StaticHashTable(entries, default_value=-1)
        return table.lookup(values)

    def invert(self, values: Tensor, fitted: Fitted) -> Tensor:
        return _gather(fitted["classes"], values)


def _gather(words: list[str], ids: Tensor) -> Tensor:
    if ids.dtype.is_floating:
        raise NotImplementedError("it takes ids, and these are floats. Take the argmax of scores")
    if isinstance(ids, tf.RaggedTensor):
        return ids.with_flat_values(_gather(words, ids.flat_values))
    if tf.executing_eagerly() and not tf.reduce_all((ids >= 0) & (ids < len(words))):
        raise NotImplementedError(f"its ids run from 0 to {len(words) - 1}, and these do not")
    return tf.gather(words, ids)


def asset_name(feature: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_-]{1,100}", feature):
        return feature
    return "vocabulary." + hashlib.sha256(feature.encode()).hexdigest()[:16]
