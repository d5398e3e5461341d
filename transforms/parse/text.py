"""The steps that all parsers in the graph share."""

from collections.abc import Iterable
from typing import NamedTuple

from transforms.columns.spelling import MISSING_MARKERS, Column
from transforms.lazy import Tensor, tf


class ParsedTensor(NamedTuple):
    """A raw tensor, and which cells could not be read. A faulty cell may have any value."""

    values: Tensor
    faulty: Tensor


def is_any(text: Tensor, words: Iterable[str]) -> Tensor:
    """Tells which strings are among some words."""
    return tf.reduce_any(tf.equal(text[:, None], tf.constant(list(words), tf.string)), axis=1)


def present(cells: Tensor, column: Column) -> Tensor:
    """Returns the trimmed text of a number or time column, with "" for each missing value.

    The markers of missing values match in any letter case.
    """
    text = trimmed = tf.strings.strip(cells)
    for spelling, meant in column.replace.items():
        text = tf.where(trimmed == spelling, meant, text)
    markers = MISSING_MARKERS if column.missing is None else column.missing
    lowered = [marker.encode().lower().decode() for marker in markers]  # ASCII only, as Arrow's.
    return tf.where(is_any(tf.strings.lower(text), lowered), "", text)
