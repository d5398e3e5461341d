"""A vocabulary's file, which has a token on each line, and its lookup in the graph."""

import os
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import arrays, tensors
from transforms.fitting import FittedValues
from transforms.lazy import Tensor, tf, tft

# Pairs of a pattern and its rewrite, which apply only if some token has a line break.
_ESCAPES = ((r"\\", r"\\\\"), (r"\n", r"\\n"), (r"\r", r"\\r"))

_INLINE_BYTES = 2**14
"""A smaller vocabulary is a constant of the graph. Each table takes 0.1 s to save and load."""


def file_of(tokens: pa.ChunkedArray) -> tuple[bytes, bool]:
    """Returns the content of a vocabulary's file, and whether its tokens are escaped."""
    escaped = pc.any(pc.match_substring_regex(tokens, r"[\n\r]")).as_py()
    for pattern, rewrite in _ESCAPES if escaped else ():
        tokens = pc.replace_substring_regex(tokens, pattern, rewrite)
    lines = pc.binary_join_element_wise(arrays.flat(tokens), "\n", "")
    return arrays.joined(lines).to_pybytes(), escaped


def tokens_of(fitted: FittedValues) -> list[str]:
    """Reads the file back."""
    content = fitted.read_asset() if fitted["tokens"] else b""
    return tokens_in(content, is_escaped=bool(fitted.values.get("escaped")))


def tokens_in(content: bytes, *, is_escaped: bool) -> list[str]:
    """Undoes `file_of`."""
    tokens = content.decode().split("\n")[:-1]
    if not is_escaped:
        return tokens
    plain = {"n": "\n", "r": "\r", "\\": "\\"}
    return [re.sub(r"\\(.)", lambda match: plain[match[1]], token) for token in tokens]


def ids(
    values: Tensor, fitted: FittedValues, first: int, unknown: int, *, inline: bool = False
) -> Tensor:
    """Returns each value's line number in the file, counting from `first`, or else `unknown`.

    Args:
        inline: Whether to use no table, since nothing would save one with the function.
    """
    if inline or os.path.getsize(fitted.asset_path) < _INLINE_BYTES:
        tokens = np.array([token.encode() for token in tokens_of(fitted)], object)
        with tf.init_scope():
            hashes, lines = np.unique(_hashed(tokens), return_index=True)
        if len(hashes) == len(tokens):
            return tf.ragged.map_flat_values(
                _search, values, hashes, tokens[lines], lines + first, unknown
            )
    with tf.init_scope():
        entries = tf.lookup.TextFileInitializer(
            fitted.asset_path,
            key_dtype=tf.string,
            key_index=tf.lookup.TextFileIndex.WHOLE_LINE,
            value_dtype=tf.int64,
            value_index=tf.lookup.TextFileIndex.LINE_NUMBER,
            vocab_size=fitted["tokens"],
            value_index_offset=first,
        )
        table = tf.lookup.StaticHashTable(entries, default_value=unknown)
    if not tf.executing_eagerly():
        tft.annotate_asset(fitted.name, fitted["asset"])
    for pattern, rewrite in _ESCAPES if fitted["escaped"] else ():
        values = tf.strings.regex_replace(values, pattern, rewrite)
    return table.lookup(values)


def words(vocabulary: list[str], ids: Tensor) -> Tensor:
    """Returns the word of each id, for an op's `invert`."""
    if ids.dtype.is_floating:
        raise NotImplementedError("it takes ids, and these are floats. Take the argmax of scores")
    if isinstance(ids, tf.RaggedTensor):
        return ids.with_flat_values(words(vocabulary, ids.flat_values))
    if tf.executing_eagerly() and not tf.reduce_all((ids >= 0) & (ids < len(vocabulary))):
        raise NotImplementedError(f"its ids run from 0 to {len(vocabulary) - 1}, and these do not")
    return tf.gather(vocabulary, ids)


def _search(
    values: Tensor, hashes: np.ndarray, tokens: np.ndarray, numbers: np.ndarray, unknown: int
) -> Tensor:
    """Returns each value's number: finds the only candidate token by hash, and compares the two."""
    positions = tensors.lower_bounds(hashes[:-1], _hashed(values))
    is_known = tf.equal(tf.gather(tokens, positions), values)
    return tf.where(is_known, tf.gather(numbers, positions), tf.constant(unknown, tf.int64))


def _hashed(values: Tensor) -> Tensor:
    return tf.strings.to_hash_bucket_fast(values, 2**63 - 1)
