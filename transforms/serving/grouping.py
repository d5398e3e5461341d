"""Sorts the rows of a request into groups or windows, by the request's own keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from transforms.columns.raw_column import RawColumn
from transforms.lazy import Tensor, tf
from transforms.serving.checks import require
from transforms.sql.evaluating import with_derived

_WORD_BYTES, _WORDS = 7, 10
"""TensorFlow sorts no strings, so they are cut into this many numbers of this many bytes."""


@dataclass(frozen=True)
class RowLimits:
    """How many rows make a record.

    Attributes:
        keeps: Which rows of a key with too many are kept. Otherwise the request fails.
        has_ties: Whether two rows of a key may have the same place in its order.
    """

    least: int = 1
    most: int = 1
    keeps: Literal["first", "last"] | None = None
    has_ties: bool = True


@dataclass(frozen=True)
class Grouping:
    """The columns that gather rows into records, and that order them there."""

    keys: Sequence[RawColumn]
    order: Sequence[RawColumn]
    context: Sequence[RawColumn]
    limits: RowLimits

    @property
    def columns(self) -> list[RawColumn]:
        """The columns that every request must have."""
        return [*self.keys, *self.order]

    def arrange(self, raw: Mapping[str, Tensor], rows: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the positions of the records' rows in the request, and the records' bounds.

        The records are in the order in which their keys first occur.
        """
        derived, limits = with_derived(raw, self.columns), self.limits
        records = tf.zeros([rows], tf.int64)
        for column in self.keys:
            codes = _codes(_present(derived, column))
            records = _codes(records * rows + codes)
        sort_keys = [records, *(key for own in self.order for key in _sort_keys(derived, own))]
        positions = tf.range(rows)
        for key in reversed(sort_keys):
            positions = tf.gather(positions, _stable_order(tf.gather(key, positions)))
        if not limits.has_ties:
            ordered = [tf.gather(key, positions) for key in sort_keys]
            differs = tf.reduce_any([key[1:] != key[:-1] for key in ordered], axis=0)
            message = f"Two rows of one series have the same {_names(self.order)}."
            positions = require(positions, differs, message)
        sizes = tf.math.bincount(tf.cast(records, tf.int32), dtype=tf.int64)
        positions = self._with_constant_context(positions, sizes, raw)
        return self._within_limits(positions, sizes)

    def _with_constant_context(
        self, positions: Tensor, sizes: Tensor, raw: Mapping[str, Tensor]
    ) -> Tensor:
        firsts = tf.gather(positions, tf.repeat(tf.cumsum(sizes, exclusive=True), sizes))
        for column in (own for own in self.context if own.name in raw and not own.is_ragged):
            values = column.cleaned_tensor(raw[column.name])
            own, first = tf.gather(values, positions), tf.gather(values, firsts)
            both_missing = column.type.is_missing(own) & column.type.is_missing(first)
            message = f"Column {column.name!r} differs between the rows of one record."
            positions = require(positions, (own == first) | both_missing, message)
        return positions

    def _within_limits(self, positions: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        limits = self.limits
        whose = f"each {_names(self.keys)}" if self.keys else "the series"
        sizes = require(sizes, sizes >= limits.least, f"Send {limits.least:,} rows for {whose}.")
        if not limits.keeps:
            message = f"Send at most {limits.most:,} rows for {whose}."
            sizes = require(sizes, sizes <= limits.most, message)
        by_record = tf.RaggedTensor.from_row_lengths(positions, sizes, validate=False)
        kept = (
            by_record[:, -limits.most :] if limits.keeps == "last" else by_record[:, : limits.most]
        )
        return kept.values, kept.row_splits


def _present(raw: Mapping[str, Tensor], column: RawColumn) -> Tensor:
    values = column.cleaned_tensor(raw[column.name])
    message = f"Column {column.name!r} places the row in its group, and is missing."
    return require(values, ~column.type.is_missing(values), message)


def _codes(values: Tensor) -> Tensor:
    return tf.unique(values, tf.int64).idx


def _sort_keys(raw: Mapping[str, Tensor], column: RawColumn) -> list[Tensor]:
    """Returns tensors of numbers whose order, the first foremost, is that of a column's values."""
    values = _present(raw, column)
    if not column.type.is_text:
        return [column.type.as_exact_numbers(values) if column.type.is_fractional else values]
    most = _WORD_BYTES * _WORDS
    message = f"Column {column.name!r} orders the rows, and has a value of over {most} bytes."
    values = require(values, tf.strings.length(values) <= most, message)
    codes = tf.cast(tf.io.decode_raw(values, tf.uint8, fixed_length=most), tf.int64)
    weights = tf.constant([256**power for power in reversed(range(_WORD_BYTES))], tf.int64)
    words = tf.reduce_sum(tf.reshape(codes, [-1, _WORDS, _WORD_BYTES]) * weights, axis=2)
    return tf.unstack(words, axis=1)


def _stable_order(keys: Tensor) -> Tensor:
    """Returns the positions that sort numbers. `top_k` keeps the order of equal ones."""
    return tf.math.top_k(-keys, tf.size(keys)).indices


def _names(columns: Sequence[RawColumn]) -> str:
    return " and ".join(repr(column.name) for column in columns)
