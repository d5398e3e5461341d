"""What the text ops share: cleaning a sentence, cutting it into tokens, and counting those."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pydantic

from transforms.columns import arrays, distinct, tensors
from transforms.columns.arrays import Ints
from transforms.lazy import Tensor, tf, tf_text
from transforms.ops.categories.vocabulary import Vocabulary
from transforms.summaries.base import TrainValues


class TextOp(Vocabulary):
    """A vocabulary of the words or characters of a text, and of their n-grams up to `ngrams`.

    Attributes:
        tokenizer: What a text is cut into.
        normalize: The Unicode form that the text is brought into, or `null` for none.
        lowercase: Whether to lower its letter case.
        strip_accents: Whether to then remove accents.
        split_punctuation: Whether to then make a token of each punctuation mark.
        ngrams: Adds runs of up to this many tokens.
    """

    takes = ("string",)
    on_lists = "never"
    reads_prose = True

    tokenizer: str = "words"
    normalize: Literal["NFC", "NFKC"] | None = "NFKC"
    lowercase: bool = False
    strip_accents: bool = False
    split_punctuation: bool = False
    ngrams: int = pydantic.Field(1, ge=1, le=8)

    def cleaned(self, text: Tensor) -> Tensor:
        """Normalizes texts as the options say."""
        if self.normalize:
            text = tf_text.normalize_utf8(text, self.normalize)
        if self.lowercase:
            text = tf.strings.lower(text, "utf-8")
        if self.strip_accents:
            # Only the block of Latin, Greek and Cyrillic accents. Other scripts' marks are letters.
            parts = tf_text.normalize_utf8(text, "NFD")
            bare = tf.strings.regex_replace(parts, r"[\x{300}-\x{36f}]", "")
            text = tf_text.normalize_utf8(bare, "NFC")
        if self.split_punctuation:
            text = tf.strings.regex_replace(text, r"[\pP\pS]", r" \0 ")
        if self.tokenizer != "words":
            text = tf.strings.strip(tf.strings.regex_replace(text, r"\s{2,}|[\t\n\f\r]", " "))
        return text

    def split(self, text: Tensor) -> Tensor:
        """Returns the tokens of each text, as a ragged tensor."""
        if self.tokenizer == "chars":
            tokens = tf.strings.unicode_split(self.cleaned(text), "UTF-8")
        else:
            words = tf.raw_ops.StringSplitV2(input=self.cleaned(text), sep="")
            tokens = tf.RaggedTensor.from_value_rowids(
                words.values, words.indices[:, 0], words.shape[0], validate=False
            )
        if self.ngrams == 1:
            return tokens
        separator = "" if self.tokenizer == "chars" else " "
        return tf.strings.ngrams(tokens, list(range(1, self.ngrams + 1)), separator)

    @property
    def is_word_by_word(self) -> bool:
        """Whether a text's tokens are those of its words in turn, each taken as a text."""
        return self.tokenizer == "words" and self.ngrams == 1

    def count(self, train: TrainValues) -> tuple[pa.Array, Ints]:
        texts, repeats = train.value_counts()
        if self.is_word_by_word:  # TensorFlow then sees each distinct word once, or none.
            words, bounds = distinct.words(texts)
            texts, repeats = (
                words.dictionary,
                distinct.counts(words, np.repeat(repeats, np.diff(bounds))),
            )
            if not (
                self.normalize or self.lowercase or self.strip_accents or self.split_punctuation
            ):
                return texts, repeats
        tokens, bounds = arrays.unlisted(tensors.to_arrow(self.counted(tensors.from_flat(texts))))
        encoded = distinct.encoded(tokens)
        counts = distinct.counts(encoded, np.repeat(repeats, np.diff(bounds)))
        present = arrays.lengths_of(encoded.dictionary) > 0
        return encoded.dictionary.filter(present), counts[present]

    def counted(self, text: Tensor) -> Tensor:
        """Returns each text's tokens, each repeated as often as it is to be counted."""
        return self.split(text)
