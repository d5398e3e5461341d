"""The op that turns a text into a list of ids."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
import pydantic

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import FEATURE_OPTIONS, Op
from transforms.ops.categories.vocabulary import UNKNOWN_ID
from transforms.ops.interfaces import ChartValues, ReadsFiles, Tokenizing, marked
from transforms.ops.text import subwords
from transforms.ops.text.base import TextOp
from transforms.ops.text.padding import check_padding
from transforms.ops.text.pretrained_tokens import PretrainedTokens
from transforms.ops.text.pretrained_words import PretrainedWords
from transforms.summaries.counts import TokenCounts


class Tokens(TextOp, Tokenizing, ReadsFiles):
    """Gives the ids of a text's words, characters or SentencePiece pieces, fitted on train.

    Attributes:
        vocabulary: A name, and not a file. Features that give the same name share their ids.
        model: The file of an existing SentencePiece model, in place of training one.
        vocab_size: The most pieces that SentencePiece learns.
        sample: From how many rows of train it learns them.
        start: Adds a start token, whose id is the fitted value `start_id`.
        end: Adds an end token, whose id is the fitted value `end_id`.
        max_length: Cuts longer texts. It counts the start and end tokens, which are never cut off.
        pad: Stores `max_length` ids always, with padding.
    """

    gives = "tokens"
    file_options = ("model",)
    variants: ClassVar[Mapping[str, type[Op]]] = {
        "align": PretrainedWords,
        "is_split_into_words": PretrainedWords,
        "pretrained": PretrainedTokens,
    }

    tokenizer: Literal["words", "chars", "sentencepiece"] = "words"
    vocabulary: str | None = None
    model: str | None = None
    vocab_size: int = pydantic.Field(8000, ge=8)
    sample: pydantic.PositiveInt = 100_000
    start: bool = False
    end: bool = False
    max_length: pydantic.PositiveInt | None = None
    pad: bool = False

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        set_options = self.model_dump(exclude_defaults=True).keys()
        for_words = {"top_k", "min_count", "oov_buckets", "ngrams"}
        for_pieces = {"model", "vocab_size", "sample"}
        if inapplicable := set_options & (for_words if self._is_sentencepiece else for_pieces):
            raise ValueError(
                f"`{min(inapplicable)}` does not apply to the tokenizer {self.tokenizer}"
            )
        if self.pad:
            check_padding(self.max_length)
        if self.max_length and self.max_length <= self.start + self.end:
            raise ValueError("`max_length` leaves no room beside the start and end tokens")
        return self

    @property
    def _is_sentencepiece(self) -> bool:
        return self.tokenizer == "sentencepiece"

    @property
    def summary(self) -> TokenCounts | None:
        if self.model:
            return None
        return TokenCounts(self.count, self.select, self.sample if self._is_sentencepiece else None)

    @property
    def shared_name(self) -> str | None:
        return self.vocabulary

    @property
    def unshared_options(self) -> frozenset[str]:
        return FEATURE_OPTIONS | {"start", "end", "max_length", "pad"}

    def counted(self, text: Tensor) -> Tensor:
        """SentencePiece learns from whole sentences."""
        if not self._is_sentencepiece:
            return super().counted(text)
        return tf.RaggedTensor.from_row_splits(self.cleaned(text), tf.range(len(text) + 1))

    def select(self, counts: pa.Table) -> pa.Table:
        return counts.sort_by("token") if self._is_sentencepiece else super().select(counts)

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        self.warn_of_name(fitting)
        if not self._is_sentencepiece:
            values = super().fit(fitting)
            size = values["size"]
            marks = {"start_id": size, "end_id": size + 1, "size": size + 2}
            if fitting.kept:
                marks = {name: fitting.kept.values[name] for name in ("start_id", "end_id")}
            return values | marks | {"unknown_id": UNKNOWN_ID}
        if fitting.kept and not self.model:
            return fitting.as_kept()
        if self.model:
            model = fitting.inputs.files[self.model]
        else:
            model = subwords.train(self.select(fitting.summary), self.vocab_size, fitting)
        asset = f"{fitting.asset_name}.model"
        fitting.assets[asset] = model
        return {"asset": asset, **subwords.describe(model, fitting.name)}

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        ids = self._all_ids(values, fitted)
        if self.max_length:
            ids = ids[:, : self.max_length - self.start - self.end]
        if self.start or self.end:
            ids = marked(ids, fitted, start=self.start, end=self.end)
        if not self.pad:
            return ids
        return tf.ensure_shape(
            ids.to_tensor(fitted.pad_id, shape=[None, self.max_length]), [None, self.max_length]
        )

    @property
    def length_limit(self) -> int | None:
        return self.max_length

    def marks(self, fitted: FittedValues) -> tuple[bool, bool]:
        return self.start, self.end

    def is_cut(self, values: Tensor, fitted: FittedValues) -> Tensor:
        tokens = self._all_ids(values, fitted) if self._is_sentencepiece else self.split(values)
        return tokens.row_lengths() + self.start + self.end > self.max_length

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        """Returns the text of each row of ids, up to its end mark."""
        rows = tf.cast(values if values.shape.rank > 1 else values[None], tf.int64)
        ended = tf.cumsum(tf.cast(rows == fitted["end_id"], tf.int32), axis=1) > 0
        is_mark = (rows == fitted.pad_id) | (rows == fitted["start_id"])
        ids = tf.ragged.boolean_mask(rows, ~ended & ~is_mark)
        if self._is_sentencepiece:
            texts = subwords.tokenizer(fitted).detokenize(tf.cast(ids, tf.int32))
        else:
            words = ids.with_values(super().invert(ids.values, fitted))
            texts = tf.strings.reduce_join(words, 1, separator=" " * (self.tokenizer == "words"))
        return texts if values.shape.rank > 1 else texts[0]

    def count_unknown(self, ids: np.ndarray, fitted: FittedValues) -> tuple[int, int] | None:
        if not self._is_sentencepiece:
            return super().count_unknown(ids, fitted)
        unknown = ids == fitted["unknown_id"]
        return int(unknown.sum()), int((unknown | (ids != fitted.pad_id)).sum())

    def chart(self, stored: np.ndarray, fitted: FittedValues) -> ChartValues:
        def spelt(ids: list[int]) -> list[str]:
            words = self.invert(tf.constant(ids, tf.int64)[:, None], fitted).numpy()
            return [word.decode(errors="replace").strip() or "␣" for word in words]

        is_mark = np.isin(stored, [fitted.pad_id, fitted["start_id"], fitted["end_id"]])
        return ChartValues("Commonest tokens", stored[~is_mark], spelt)

    def _all_ids(self, text: Tensor, fitted: FittedValues) -> Tensor:
        if self._is_sentencepiece:
            return tf.cast(subwords.tokenizer(fitted).tokenize(self.cleaned(text)), tf.int64)
        tokens = self.split(text)
        return tokens.with_values(super().apply(tokens.values, fitted))
