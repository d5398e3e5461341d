"""The op that turns a text into a vector of weighted token counts."""

from typing import Any, Literal

import numpy as np
import pydantic

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.categories.one_hot import MAX_WIDTH
from transforms.ops.categories.vocabulary import FIRST_ID
from transforms.ops.interfaces import ChartValues
from transforms.ops.text.base import TextOp


class TfIdf(TextOp):
    """Gives a vector with a weight for each common token, as `tft.tfidf` does.

    That is the token's share of the text, times 1 + ln((texts + 1) / (texts with it + 1)).

    Attributes:
        top_k: How many tokens the vector has. They are those that most texts of train have.
        oov_buckets: It has no place for unknown tokens.
    """

    gives = "final"
    inverts_to_text = False

    tokenizer: Literal["words", "chars"] = "words"
    top_k: int = pydantic.Field(1000, ge=1, le=MAX_WIDTH)
    oov_buckets: Literal[0] = 0

    @property
    def is_word_by_word(self) -> bool:
        return False

    def counted(self, text: Tensor) -> Tensor:
        """Returns the distinct tokens of each text, so that a token counts once for each text."""
        tokens = self.split(text)
        distinct, indices = tf.unique(tokens.values, tf.int64)
        size = tf.maximum(tf.size(distinct, tf.int64), 1)
        pairs = tf.unique(tokens.value_rowids() * size + indices).y
        return tf.RaggedTensor.from_value_rowids(
            tf.gather(distinct, pairs % size), pairs // size, tokens.nrows()
        )

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        if fitting.kept:
            return fitting.as_kept()
        counts = self.select(fitting.summary)["count"].to_numpy()
        idf = 1 + np.log((fitting.inputs.rows + 1) / (counts + 1))
        values = super().fit(fitting)
        del values["size"]
        return values | {"idf": idf.tolist() or [0.0]}

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        tokens, width = self.split(values), len(fitted["idf"])
        ids = super().apply(tokens.values, fitted) - FIRST_ID
        counts = tf.math.unsorted_segment_sum(
            tf.ones_like(ids, tf.float64),
            tf.where(ids < 0, ids, tokens.value_rowids() * width + ids),  # It skips a negative one.
            tokens.nrows() * width,
        )
        lengths = tf.cast(tf.maximum(tokens.row_lengths(), 1), tf.float64)[:, None]
        weights = tf.reshape(counts, [-1, width]) / lengths * tf.constant(fitted["idf"], tf.float64)
        return tf.cast(weights, tf.float32)

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        raise NotImplementedError("tfidf loses the order of the words")

    def count_unknown(self, ids: np.ndarray, fitted: FittedValues) -> None:
        return None

    def chart(self, stored: np.ndarray, fitted: FittedValues) -> ChartValues:
        return ChartValues("After: weights above 0", stored[stored != 0])
