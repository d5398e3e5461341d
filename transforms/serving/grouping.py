"""Sorts the rows of a request into groups, by the request's own keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from transforms.columns.raw_column import RawColumn
from transforms.lazy import Tensor, tf
from transforms.serving.checks import require
from transforms.sql.evaluating import with_derived

_WORD_BYTES, _WORDS = 7, 10
"""TensorFlow sorts no strings, so they are cut into this many numbers of this many bytes."""


@dataclass(frozen=True)
class Arranged:
    """The rows of a request's records, in order.

    Attributes:
        bounds: Where the rows of each record start.
        features: The features that only the arrangement can tell, for each row.
    """

    raw: dict[str, Tensor]
    bounds: Tensor
    features: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Grouping:
    """The columns that gather rows into records, and that order them there."""

    keys: Sequence[RawColumn]
    order: Sequence[RawColumn]
    context: Sequence[RawColumn]

    @property
    def columns(self) -> list[RawColumn]:
        """The columns that every request must have."""
        return [*self.keys, *self.order]

    @property
    def feature_specs(self) -> dict[str, Any]:
        """The specs of the `features` that `arrange` gives."""
        return {}

    @property
    def whose(self) -> str:
        """Names the rows of one record, for a message."""
        return f"each {_names(self.keys)}" if self.keys else "the series"

    def arrange(self, raw: Mapping[str, Tensor], rows: Tensor) -> Arranged:
        """Returns the records, in the order in which their keys first occur."""
        raise NotImplementedError

    def sorted(
        self, raw: Mapping[str, Tensor], rows: Tensor, *, allows_ties: bool
    ) -> tuple[Tensor, Tensor]:
        """Returns the positions of the rows by key and order, and how many each key has."""
        derived = with_derived(raw, self.columns)
        records = tf.zeros([rows], tf.int64)
        for column in self.keys:
            codes = _codes(_present(derived, column))
            records = _codes(records * rows + codes)
        sort_keys = [records, *(key for own in self.order for key in _sort_keys(derived, own))]
        positions = tf.range(rows)
        for key in reversed(sort_keys):
            positions = tf.gather(positions, _stable_order(tf.gather(key, positions)))
        if not allows_ties:
            ordered = [tf.gather(key, positions) for key in sort_keys]
            differs = tf.reduce_any([key[1:] != key[:-1] for key in ordered], axis=0)
            message = f"Two rows of one series have the same {_names(self.order)}."
            positions = require(positions, differs, message)
        sizes = tf.math.bincount(tf.cast(records, tf.int32), dtype=tf.int64)
        return self._with_constant_context(positions, sizes, raw), sizes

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


@dataclass(frozen=True)
class Groups(Grouping):
    """Makes a record of all rows of a key.

    Attributes:
        cuts: Whether a key keeps its first rows if it has too many. Otherwise the request fails.
    """

    max_rows: int
    cuts: bool

    def arrange(self, raw: Mapping[str, Tensor], rows: Tensor) -> Arranged:
        positions, sizes = self.sorted(raw, rows, allows_ties=True)
        if not self.cuts:
            message = f"Send at most {self.max_rows:,} rows for {self.whose}."
            sizes = require(sizes, sizes <= self.max_rows, message)
        kept = tf.RaggedTensor.from_row_lengths(positions, sizes, validate=False)[
            :, : self.max_rows
        ]
        return Arranged({name: tf.gather(raw[name], kept.values) for name in raw}, kept.row_splits)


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
