"""The op that numbers the values seen in train."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from transforms.columns.arrays import Ints
from transforms.fitting import FittedValues, Fitting, KeptIds
from transforms.lazy import Tensor, tf
from transforms.ops.base import CATEGORIES
from transforms.ops.categories import lookup
from transforms.ops.interfaces import Reportable, Shareable
from transforms.summaries.base import TrainValues
from transforms.summaries.counts import TokenCounts

MISSING_ID, UNKNOWN_ID, FIRST_ID = 0, 1, 2
UNKNOWN = "<unk>"
_RESERVED = " <reserved> "
"""Starts the line of an id that no token has. Values are trimmed, so none is such a line."""

_FILE_LIKE = re.compile(r"(?i)^[.~]*/|://|/.*\.\w+$|\.txt$")
_MAYBE_FILE = re.compile(r"(?i)/|\.(vocab|model|json|tsv|csv)$")


def ids_of(values: Tensor, fitted: FittedValues, *, inline: bool = False) -> Tensor:
    """Returns the id that each value has in a fitted vocabulary."""
    unknown = tf.constant(UNKNOWN_ID, tf.int64)
    ids = (
        lookup.ids(values, fitted, FIRST_ID, UNKNOWN_ID, inline=inline)
        if fitted["tokens"]
        else unknown
    )
    return tf.where(tf.equal(values, ""), tf.constant(MISSING_ID, tf.int64), ids)


def _first_bucket(fitted: Mapping[str, Any]) -> int:
    return int(fitted.get("first_bucket", FIRST_ID + fitted["tokens"]))


def _after_kept(tokens: pa.ChunkedArray, kept: KeptIds) -> pa.ChunkedArray:
    """Returns the earlier tokens in their places, and then the new ones.

    The ids that came after the earlier tokens, such as those of buckets, get reserved lines.
    """
    content = kept.read(kept.values["asset"]) if kept.values["tokens"] else b""
    words = lookup.tokens_in(content, is_escaped=bool(kept.values.get("escaped")))
    words += (f"{_RESERVED}{id_}" for id_ in range(FIRST_ID + len(words), kept.values["size"]))
    earlier = pa.array(words, pa.string())
    return pa.chunked_array([earlier, *tokens.filter(pc.invert(pc.is_in(tokens, earlier))).chunks])


class Vocabulary(Reportable, Shareable):
    """Gives 0 for missing, 1 for unknown, then train's values by falling count.

    Attributes:
        top_k: Only this many of the commonest values get an id.
        min_count: Only values that train has this often get an id.
        oov_buckets: Hashes unknown values to this many ids after the known ones.
    """

    takes = CATEGORIES
    gives = "ids"

    top_k: pydantic.PositiveInt | None = None
    min_count: pydantic.PositiveInt = 1
    oov_buckets: pydantic.NonNegativeInt = 0

    @property
    def summary(self) -> TokenCounts | None:
        return TokenCounts(self.count, self.select)

    def count(self, train: TrainValues) -> tuple[pa.Array, Ints]:
        """Returns the tokens of some values, and how often each occurs."""
        return train.value_counts()

    def select(self, counts: pa.Table) -> pa.Table:
        """Returns the tokens that get ids, in order. It may be applied to each partition first."""
        frequent = counts.filter(pc.greater_equal(counts["count"], self.min_count))
        ordered = pc.sort_indices(frequent, [("count", "descending"), ("token", "ascending")])
        return frequent.take(ordered[: self.top_k])

    def fault_in_name(self) -> str | None:
        if not _FILE_LIKE.search(self.shared_name or ""):
            return None
        return (
            f"`vocabulary` is a name by which features share their ids, and {self.shared_name!r}"
            " looks like a file, which would not be read. `model` takes a SentencePiece model,"
            " and `transform_from` applies an earlier output's vocabularies."
        )

    def warn_of_name(self, fitting: Fitting) -> None:
        """Warns if the name of a shared vocabulary may have been meant as a file."""
        if _MAYBE_FILE.search(self.shared_name or ""):
            fitting.notice(
                "vocabulary_name",
                f"has the `vocabulary` {self.shared_name!r}. That is a name, and no file is read.",
            )

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        tokens = self.select(fitting.summary)["token"]
        values: dict[str, Any] = {"size": FIRST_ID + len(tokens) + self.oov_buckets}
        if fitting.kept:
            tokens = _after_kept(tokens, fitting.kept)
            values = {"size": FIRST_ID + len(tokens)}
            if self.oov_buckets:
                values["first_bucket"] = _first_bucket(fitting.kept.values)
        values = {"tokens": len(tokens), **values}
        if not len(tokens):
            fitting.notice("unknown_values", "has an empty vocabulary, so every value is unknown.")
            return values
        fitting.assets[fitting.asset_name], escaped = lookup.file_of(tokens)
        return {**values, "asset": fitting.asset_name, "escaped": escaped}

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        ids = ids_of(values, fitted)
        if not self.oov_buckets:
            return ids
        hashed = tf.strings.to_hash_bucket_fast(values, self.oov_buckets)
        return tf.where(tf.equal(ids, UNKNOWN_ID), hashed + _first_bucket(fitted.values), ids)

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        words = ["", UNKNOWN]
        words += (
            UNKNOWN if word.startswith(_RESERVED) else word for word in lookup.tokens_of(fitted)
        )
        return lookup.words(words + [UNKNOWN] * (fitted["size"] - len(words)), values)

    def known_values(self, fitted: FittedValues) -> Sequence[str]:
        return [word for word in lookup.tokens_of(fitted) if not word.startswith(_RESERVED)]

    def count_unknown(self, ids: np.ndarray, fitted: FittedValues) -> tuple[int, int] | None:
        hashed_ids = ids - _first_bucket(fitted.values)
        unknown = (ids == UNKNOWN_ID) | ((hashed_ids >= 0) & (hashed_ids < self.oov_buckets))
        return int(unknown.sum()), int((ids != MISSING_ID).sum())


class CategoryVocabulary(Vocabulary):
    """Gives a value's id: 0 if missing, 1 if unknown, and from 2 up by falling count in train.

    Attributes:
        vocabulary: A name, and not a file. Features that give the same name share their ids.
    """

    vocabulary: str | None = None

    @property
    def shared_name(self) -> str | None:
        return self.vocabulary

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        self.warn_of_name(fitting)
        return super().fit(fitting)
