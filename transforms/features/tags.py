"""Moves tags from words to tokens, and a model's answers back from tokens to words.

The words `[Ann, sleeps]` may have the tokens `[[CLS], Ann, sleep, ##s, [SEP]]`, whose word numbers
are `[0, 1, 2, 2, 0]`. The tags `[3, 0]` are then stored as `[-100, 3, 0, -100, -100]`.
"""

import numpy as np
import pyarrow as pa

from transforms.columns import arrays
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import WORD_NUMBERS
from transforms.ops.labels import IGNORED_CLASS

MISCOUNTED = "does not have one tag for each word"


def word_numbers_name(words: str) -> str:
    """Returns the name of the word numbers that are stored beside a feature of words."""
    return f"{words}_{WORD_NUMBERS}"


def are_miscounted(tags: pa.Array, words: pa.Array) -> arrays.Mask:
    """Tells which rows have more or fewer tags than words."""
    return np.diff(arrays.unlisted(tags)[1]) != np.diff(arrays.unlisted(words)[1])


def on_tokens(tags: Tensor, word_numbers: Tensor) -> Tensor:
    """Returns each word's tag at its first token, in the shape of the ragged or dense numbers."""
    is_dense = not isinstance(word_numbers, tf.RaggedTensor)
    numbers = tf.RaggedTensor.from_tensor(word_numbers) if is_dense else word_numbers
    rows = numbers.value_rowids()
    has_tag = _are_first(numbers) & (numbers.values <= tf.gather(tags.row_lengths(), rows))
    places = tf.where(has_tag, tf.gather(tags.row_starts(), rows) + numbers.values, 0)
    aligned = tf.gather(tf.concat([[IGNORED_CLASS], tags.values], axis=0), places)
    if not is_dense:
        return numbers.with_values(aligned)
    return tf.ensure_shape(tf.reshape(aligned, tf.shape(word_numbers)), word_numbers.shape)


def on_words(values: Tensor, word_numbers: Tensor) -> Tensor:
    """Returns the value of each word's first token, given padded values for all tokens.

    A word that has no token, and the padding, get zeros or empty strings.
    """
    numbers = tf.RaggedTensor.from_tensor(word_numbers)
    tokens = tf.where(tf.reshape(_are_first(numbers), tf.shape(word_numbers)))
    words = tf.stack([tokens[:, 0], tf.gather_nd(word_numbers, tokens) - 1], axis=1)
    longest = tf.maximum(tf.reduce_max(word_numbers), 0)
    shape = tf.stack([numbers.nrows(), longest, *values.shape[2:]])
    empty = tf.zeros(shape, values.dtype)
    scattered = tf.tensor_scatter_nd_update(empty, words, tf.gather_nd(values, tokens))
    return tf.ensure_shape(scattered, [None, None, *values.shape[2:]])


def _are_first(numbers: Tensor) -> Tensor:
    """Tells, for the flat values of ragged word numbers, which tokens start a word."""
    values, rows = numbers.values, numbers.value_rowids()
    earlier_values, earlier_rows = (tf.concat([[-1], flat], axis=0)[:-1] for flat in (values, rows))
    return (values > 0) & (tf.not_equal(values, earlier_values) | tf.not_equal(rows, earlier_rows))
