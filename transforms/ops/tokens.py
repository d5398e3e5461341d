"""The op that turns a text into a list of ids."""

from typing import Any, Literal, Self

import pyarrow as pa
import pydantic

from transforms import subwords
from transforms.fitting import Fitted, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import Need
from transforms.ops.text import TextOp
from transforms.ops.vocabulary import UNKNOWN_ID, asset_name

LAYOUT_OPTIONS = frozenset({"start", "end", "max_length", "pad"})
"""The options in which features that share a vocabulary may differ."""


class Tokens(TextOp):
    """Gives the ids of a text's words, characters or SentencePiece pieces.

    Attributes:
        vocabulary: A name. Features that give the same one share their ids.
        model: The file of a SentencePiece model. Without it one is trained on `sample` rows.
        max_length: Counts the marks, which survive the cut.
    """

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
        given = self.model_dump(exclude_defaults=True).keys()
        own = {"top_k", "min_count", "oov_buckets", "ngrams"}
        if idle := given & (own if self._in_pieces else {"model", "vocab_size", "sample"}):
            raise ValueError(f"`{min(idle)}` does not apply to the tokenizer {self.tokenizer}")
        if self.pad and not self.max_length:
            raise ValueError("`pad` needs a `max_length`")
        if self.max_length and self.max_length <= self.start + self.end:
            raise ValueError("`max_length` leaves no room beside the marks")
        return self

    @property
    def _in_pieces(self) -> bool:
        return self.tokenizer == "sentencepiece"

    @property
    def needs(self) -> Need | None:  # type: ignore[override]
        return None if self.model else "counts"

    def sample_rows(self) -> int | None:
        return self.sample if self._in_pieces else None

    def count(self, text: Tensor) -> tuple[Tensor, Tensor]:
        if not self._in_pieces:
            return super().count(text)
        sentences, _, counts = tf.unique_with_counts(self.cleaned(text))
        return sentences, counts

    def select(self, counts: pa.Table) -> pa.Table:
        return counts.sort_by("token") if self._in_pieces else super().select(counts)

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        if not self._in_pieces:
            values = super().fit(fitting)
            marks = {"start_id": (size := values["size"]), "end_id": size + 1, "size": size + 2}
            return values | marks | {"unknown_id": UNKNOWN_ID}
        model = fitting.given or subwords.train(
            self.select(fitting.counts), self.vocab_size, fitting
        )
        fitting.assets[asset := f"{asset_name(fitting.name)}.model"] = model
        return {"asset": asset, **subwords.describe(model, fitting.name)}

    def apply(self, values: Tensor, fitted: Fitted) -> Tensor:
        ids = self._all_ids(values, fitted)
        if self.max_length:
            ids = ids[:, : self.max_length - self.start - self.end]
        if self.start or self.end:
            ids = marked(ids, fitted, start=self.start, end=self.end)
        if not self.pad:
            return ids
        return tf.ensure_shape(
            ids.to_tensor(shape=[None, self.max_length]), [None, self.max_length]
        )

    def is_cut(self, text: Tensor, fitted: Fitted) -> Tensor:
        """Tells which texts have more tokens than `max_length` has room for."""
        tokens = self._all_ids(text, fitted) if self._in_pieces else self.split(text)
        return tokens.row_lengths() + self.start + self.end > self.max_length

    def invert(self, values: Tensor, fitted: Fitted) -> Tensor:
        """Returns the text of each row of ids, up to its end mark."""
        rows = tf.cast(values if values.shape.rank > 1 else values[None], tf.int64)
        ended = tf.cumsum(tf.cast(rows == fitted["end_id"], tf.int32), axis=1) > 0
        ids = tf.ragged.boolean_mask(rows, ~ended & (rows != 0) & (rows != fitted["start_id"]))
        if self._in_pieces:
            texts = subwords.tokenizer(fitted).detokenize(tf.cast(ids, tf.int32))
        else:
            words = ids.with_values(super().invert(ids.values, fitted))
            texts = tf.strings.reduce_join(words, 1, separator=" " * (self.tokenizer == "words"))
        return texts if values.shape.rank > 1 else texts[0]

    def _all_ids(self, text: Tensor, fitted: Fitted) -> Tensor:
        if self._in_pieces:
            return tf.cast(subwords.tokenizer(fitted).tokenize(self.cleaned(text)), tf.int64)
        tokens = self.split(text)
        return tokens.with_values(super().apply(tokens.values, fitted))


def marked(ids: Tensor, fitted: Fitted, *, start: bool, end: bool) -> Tensor:
    """Puts the start and end marks around each row of ragged ids."""

    def mark(name: str) -> Tensor:
        return tf.fill([ids.nrows(), 1], tf.constant(fitted[name], tf.int64))

    return tf.concat([*[mark("start_id")] * start, ids, *[mark("end_id")] * end], axis=1)
