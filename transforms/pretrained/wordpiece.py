"""BERT's tokenizer in TensorFlow, with the same ids as in `tokenizers`.

BERT cleans, normalizes and splits a text one character at a time. So the graph holds a table of
what becomes of each character, which the library itself fills in. The two then agree on control
characters, accents and letter case, whichever versions of Unicode they were built with.
"""

import functools
import re
import sys
from typing import Any

import numpy as np

from transforms.columns import arrays
from transforms.lazy import Tensor, tf, tf_text
from transforms.pretrained.tokenizer import Tokenizer

_BETWEEN = "0"
"""Separates the characters that are sent through the library. No other one becomes a digit."""

_ITSELF = -1
_SURROGATES = range(0xD800, 0xE000)
_MAX_CHARACTER_BYTES = 4


def fits_in_graph(tokenizer: Tokenizer) -> bool:
    """Whether a tokenizer is WordPiece with BERT's normalizer, and added tokens like `[MASK]`."""
    library = tokenizer.library
    parts = library.model, library.normalizer, library.pre_tokenizer
    kinds = [type(part).__name__ for part in parts]
    if kinds != ["WordPiece", "BertNormalizer", "BertPreTokenizer"]:
        return False

    def is_no_word(token: Any) -> bool:
        """Whether no word of a text can match an added token, so it can join the vocabulary."""
        words = [word for word, _ in library.pre_tokenizer.pre_tokenize_str(token.content)]
        is_plain = not (token.normalized or token.single_word or token.content[0] == "#")
        return is_plain and len(words) > 1 and "".join(words) == token.content

    return (
        library.model.continuing_subword_prefix == "##"
        and tokenizer.unknown_id is not None
        and all(map(is_no_word, tokenizer.added_tokens))
    )


def ids_of(texts: Tensor, tokenizer: Tokenizer) -> Tensor:
    """Returns the ragged ids of each text, without special tokens around them."""
    added = [token.content for token in tokenizer.added_tokens]
    if added:
        longest_first = sorted(added, key=len, reverse=True)
        texts = tf.strings.regex_replace(texts, "|".join(map(re.escape, longest_first)), r" \0 ")
    # A space always ends a word, so each distinct part between spaces is tokenized once.
    parts = tf.strings.split(texts, " ")
    distinct, positions = tf.unique(parts.values, tf.int64)
    is_added = tf.reduce_any(distinct[:, None] == tf.constant(added, tf.string), axis=1)
    words = tf.strings.split(tf.where(is_added, distinct, _normalized(distinct, tokenizer)))
    distinct_ids = words.with_values(_pieces_of(words.values, tokenizer)).merge_dims(1, 2)
    return parts.with_values(tf.gather(distinct_ids, positions)).merge_dims(1, 2)


def _normalized(texts: Tensor, tokenizer: Tokenizer) -> Tensor:
    """Returns normalized texts, with spaces between all their words."""
    normalizer = tokenizer.library.normalizer.__getstate__()
    firsts, replacements, lengths = _character_table(normalizer)
    table = tf.RaggedTensor.from_row_lengths(replacements, lengths, validate=False)
    characters = tf.strings.unicode_decode(texts, "UTF-8")
    mapped = tf.gather(table, tf.searchsorted(firsts, characters.values, side="right") - 1)
    originals = tf.gather(characters.values, mapped.value_rowids())
    mapped = mapped.with_values(tf.where(mapped.values == _ITSELF, originals, mapped.values))
    return tf.strings.unicode_encode(characters.with_values(mapped).merge_dims(1, 2), "UTF-8")


def _pieces_of(words: Tensor, tokenizer: Tokenizer) -> Tensor:
    model = tokenizer.library.model
    is_too_long = tf.strings.length(words, unit="UTF8_CHAR") > model.max_input_chars_per_word
    wordpiece = tf_text.FastWordpieceTokenizer(model_buffer=_wordpiece_model(tokenizer))
    return wordpiece.tokenize(tf.where(is_too_long, model.unk_token, words))


@functools.lru_cache(maxsize=4)
def _wordpiece_model(tokenizer: Tokenizer) -> bytes:
    """Returns tensorflow-text's WordPiece model for the tokenizer's vocabulary.

    That model numbers tokens by position, so an unused id gets a token that no word can match.
    """
    model, tokens = tokenizer.library.model, tokenizer.library.get_vocab()
    by_id = {number: token for token, number in tokens.items() if token}
    with tf.init_scope():
        built = tf_text.FastWordpieceTokenizer(
            [by_id.get(number, f" {number}") for number in range(max(by_id) + 1)],
            max_bytes_per_word=_MAX_CHARACTER_BYTES * model.max_input_chars_per_word,
            unknown_token=model.unk_token,
            no_pretokenization=True,
        )
    return bytes(built._model)


@functools.lru_cache(maxsize=4)
def _character_table(normalizer: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the first code point of each range whose characters are normalized alike.

    The other two arrays list the code points that take a character's place, and how many there are.
    For a range of punctuation they are a space, `_ITSELF` and a space.
    """
    from tokenizers import normalizers, pre_tokenizers

    library = normalizers.BertNormalizer()
    library.__setstate__(normalizer)
    points = np.setdiff1d(np.arange(sys.maxunicode + 1), [*_SURROGATES, ord(_BETWEEN)], True)
    probe = np.insert(points, np.arange(len(points) + 1), ord(_BETWEEN))
    text = probe.astype("<u4").tobytes().decode("utf-32-le")
    words = pre_tokenizers.BertPreTokenizer().pre_tokenize_str(library.normalize_str(text))
    normalized = np.frombuffer(" ".join(word for word, _ in words).encode("utf-32-le"), "<i4")

    is_between = normalized == ord(_BETWEEN)
    lengths, replacements = np.diff(np.flatnonzero(is_between)) - 1, normalized[~is_between]
    replacements[replacements == np.repeat(points, lengths)] = _ITSELF
    # `_BETWEEN` itself was left out, and stays as it is.
    points = np.insert(points, ord(_BETWEEN), ord(_BETWEEN))
    replacements = np.insert(replacements, lengths[: ord(_BETWEEN)].sum(), _ITSELF)
    lengths = np.insert(lengths, ord(_BETWEEN), 1)

    bounds = arrays.bounds_of(lengths)
    outcomes = arrays.codes(arrays.cut(replacements, bounds * replacements.itemsize))
    firsts = arrays.runs(outcomes)[:-1]
    kept = arrays.spans(bounds[firsts], lengths[firsts])
    return points[firsts].astype(np.int32), replacements[kept], lengths[firsts]
