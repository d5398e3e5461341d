"""Unicode's form NFC in TensorFlow's own ops, so that a served model needs no tensorflow-text.

The steps are those of Unicode's annex 15: decompose, put the marks in order, and compose.
"""

import functools
import unicodedata
from collections.abc import Mapping

import numpy as np

from transforms.columns import tensors
from transforms.lazy import Tensor, tf

_FIRST_MARK = 0x300
_SEARCHED = np.r_[1:0x3400, 0xA000:0x20000, 0x2F800:0x30000]
"""The code points that may be marks or decompose. The others are ideographs, or unassigned."""
_LONGEST_DECOMPOSITION, _CODE_BITS, _CLASSES = 4, 21, 256
_NONE = -1

_SYLLABLE, _LEAD, _VOWEL, _TAIL = 0xAC00, 0x1100, 0x1161, 0x11A7
_LEADS, _VOWELS, _TAILS = 19, 21, 28
"""Hangul syllables are composed by arithmetic, from a lead, a vowel and perhaps a tail."""


def composed(text: Tensor) -> Tensor:
    """Returns a vector of strings in the form NFC."""
    may_change = tf.strings.regex_full_match(text, rf"(?s).*[^\x00-\x{{{_FIRST_MARK - 1:x}}}].*")
    positions = tf.where(may_change)
    doubtful = tf.gather_nd(text, positions)
    codes = tf.raw_ops.UnicodeDecode(input=doubtful, input_encoding="UTF-8")
    rows = tf.ragged.row_splits_to_segment_ids(codes.row_splits)
    codes, rows = _recomposed(*_in_order(*_decomposed(tf.cast(codes.char_values, tf.int64), rows)))
    bounds = tf.searchsorted(rows, tf.range(tf.size(doubtful, tf.int64) + 1), out_type=tf.int64)
    encoded = tf.raw_ops.UnicodeEncode(
        input_values=tf.cast(codes, tf.int32), input_splits=bounds, output_encoding="UTF-8"
    )
    return tf.tensor_scatter_nd_update(text, positions, encoded)


def _decomposed(codes: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    parts = _look_up(_tables()[0], codes)
    firsts = tf.where(parts[:, :1] == _NONE, codes[:, None], parts[:, :1])
    parts = tf.concat([firsts, parts[:, 1:]], axis=1)
    places = tf.where(parts != _NONE)
    return tf.gather_nd(parts, places), tf.gather(rows, places[:, 0])


def _in_order(codes: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Sorts each run of marks by their combining classes. `top_k` keeps the order of equals."""
    classes = _classes(codes)
    runs = tf.cumsum(tf.cast(classes == 0, tf.int64)) + rows
    order = tf.math.top_k(-(runs * _CLASSES + classes), tf.size(codes)).indices
    return tf.gather(codes, order), rows


def _recomposed(codes: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Joins each starter with the first later character that it can take, until none can."""

    def step(codes: Tensor, rows: Tensor, _: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        classes, places = _classes(codes), tf.range(tf.size(codes, tf.int64))
        is_starter = classes == 0
        starters = tf.concat([[0], tf.where(is_starter)[:, 0]], axis=0)
        bases = tf.gather(starters, tf.cumsum(tf.cast(is_starter, tf.int64), exclusive=True))
        is_unblocked = (bases == places - 1) | (tf.roll(classes, 1, 0) < classes)
        composites = _composites(tf.gather(codes, bases), codes)
        can_join = (composites != _NONE) & is_unblocked & (bases < places)
        can_join &= tf.gather(rows, bases) == rows
        candidates = tf.where(can_join, places, tf.int64.max)
        firsts = tf.math.unsorted_segment_min(candidates, bases, tf.size(codes))
        joins = (tf.gather(firsts, bases) == places) & ~tf.gather(can_join, bases)
        joined, kept = tf.where(joins)[:, 0], tf.where(~joins)[:, 0]
        codes = tf.tensor_scatter_nd_update(
            codes, tf.gather(bases, joined)[:, None], tf.gather(composites, joined)
        )
        return tf.gather(codes, kept), tf.gather(rows, kept), tf.reduce_any(joins)

    shapes = tf.TensorShape([None]), tf.TensorShape([None]), tf.TensorShape([])
    start = codes, rows, tf.size(codes) > 0
    codes, rows, _ = tf.while_loop(lambda *state: state[2], step, start, shapes)
    return codes, rows


def _composites(starters: Tensor, codes: Tensor) -> Tensor:
    def is_among(values: Tensor, first: int, count: int) -> Tensor:
        return (values >= first) & (values < first + count)

    adds_vowel = is_among(starters, _LEAD, _LEADS) & is_among(codes, _VOWEL, _VOWELS)
    with_vowel = _SYLLABLE + ((starters - _LEAD) * _VOWELS + codes - _VOWEL) * _TAILS
    lacks_tail = is_among(starters, _SYLLABLE, _LEADS * _VOWELS * _TAILS)
    lacks_tail &= (starters - _SYLLABLE) % _TAILS == 0
    adds_tail = lacks_tail & is_among(codes, _TAIL + 1, _TAILS - 1)
    listed = _look_up(_tables()[2], starters * 2**_CODE_BITS + codes)
    return tf.where(adds_vowel, with_vowel, tf.where(adds_tail, starters + codes - _TAIL, listed))


def _classes(codes: Tensor) -> Tensor:
    return tf.maximum(_look_up(_tables()[1], codes), 0)


def _look_up(table: tuple[np.ndarray, np.ndarray], wanted: Tensor) -> Tensor:
    """Returns the value of each key, or the table's last value, which is all `_NONE`."""
    keys, places = table[0], tensors.lower_bounds(table[0], wanted)
    return tf.gather(
        table[1], tf.where(tf.gather(keys, places) == wanted, places, len(table[0]) - 1)
    )


@functools.cache
def _tables() -> list[tuple[np.ndarray, np.ndarray]]:
    """Returns the decompositions, the combining classes, and the composite of each pair."""
    characters = _SEARCHED.astype(np.uint32).view("U1").tolist()
    marks = filter(unicodedata.combining, characters)
    classes = {ord(mark): unicodedata.combining(mark) for mark in marks}
    decompositions, pairs = {}, {}
    for character in filter(unicodedata.decomposition, characters):
        code, parts = ord(character), unicodedata.decomposition(character)
        if parts.startswith("<"):
            continue
        decomposed = list(map(ord, unicodedata.normalize("NFD", character)))
        decompositions[code] = decomposed + [_NONE] * (_LONGEST_DECOMPOSITION - len(decomposed))
        if unicodedata.is_normalized("NFC", character):
            first, second = (int(part, 16) for part in parts.split())
            pairs[first << _CODE_BITS | second] = code
    return [_as_arrays(table) for table in (decompositions, classes, pairs)]


def _as_arrays(table: Mapping[int, object]) -> tuple[np.ndarray, np.ndarray]:
    keys = sorted(table)
    values = np.array([table[key] for key in keys], np.int64)
    return np.array([*keys, 2**62]), np.concatenate([values, np.full_like(values[:1], _NONE)])
