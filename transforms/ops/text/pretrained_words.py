"""The op `tokens`, where a `pretrained` model reads a list of words."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, Self

import pyarrow as pa
import pydantic

from transforms.columns import arrays, tensors
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import WORD_NUMBERS
from transforms.ops.text.pretrained_tokens import PretrainedTokens
from transforms.options import Names
from transforms.pretrained import encoding, special_tokens, wordpiece
from transforms.pretrained.special_tokens import Slot
from transforms.pretrained.tokenizer import Tokenizer


class PretrainedWords(PretrainedTokens):
    """Gives a pretrained model's ids for a list of words, each of which is tokenized by itself.

    `NAME_word_numbers` has each token's word, counted from 1, and 0 for a special token.

    Attributes:
        is_split_into_words: Says that the column is such a list. By default that is inferred.
        align: The label that has a tag for each word, or several. It is stored with the tag at
            each word's first token, and with -100 at all other tokens.
    """

    on_lists = "whole"

    is_split_into_words: Literal[True] | None = None
    align: Names = ()

    @pydantic.model_validator(mode="after")
    def _check_one_list(self) -> Self:
        if self.columns or self.pieces:
            raise ValueError("a list of words takes neither `columns` nor `pieces`")
        return self

    @property
    def reads_words(self) -> bool:
        return True

    @property
    def aligned(self) -> tuple[str, ...]:
        return self.align

    @property
    def beside_ids(self) -> tuple[str, ...]:
        return (WORD_NUMBERS,)

    def combine(self, values: Sequence[Tensor]) -> Tensor:
        return values[0]

    def _as_columns(self, values: Tensor) -> list[pa.Array]:
        return [pa.array(values.to_list(), pa.list_(pa.string()))]

    def _graph_ids(self, values: Tensor, tokenizer: Tokenizer) -> list[Tensor]:
        return [values.with_values(wordpiece.ids_of(values.values, tokenizer))]

    def _library_ids(self, texts: pa.Array, tokenizer: Tokenizer) -> Tensor:
        words, bounds = arrays.unlisted(texts)
        spec = tf.RaggedTensorSpec([None, None], tf.int64)
        ids = tensors.from_arrow(encoding.encode_words(words, tokenizer), spec)
        return tf.RaggedTensor.from_row_splits(ids, tf.constant(bounds, tf.int64), validate=False)

    def _assembled(
        self, ids: Sequence[Tensor], slots: Sequence[Slot]
    ) -> tuple[Sequence[Tensor], Tensor]:
        """Takes the ids in the shape [rows, words, tokens]."""
        [by_word] = ids
        flat = by_word.merge_dims(1, 2)
        numbers_of_words = tf.ragged.range(1, by_word.row_lengths() + 1, dtype=tf.int64).values
        numbers = flat.with_values(tf.gather(numbers_of_words, by_word.values.value_rowids()))
        zeros = [slot if slot.id is None else dataclasses.replace(slot, id=0) for slot in slots]
        lists = [
            special_tokens.filled(around, self._truncated([values], slots))[0]
            for values, around in [(flat, slots), (numbers, zeros)]
        ]
        return lists, self._are_too_long([flat], slots)
