"""SQL's types, and the values of an expression for a batch of rows."""

import functools
from typing import Any, NamedTuple

from transforms.columns.dates import MICROSECONDS
from transforms.columns.zones import Zone
from transforms.lazy import Tensor, tf

BOOLEAN, BIGINT, DOUBLE, VARCHAR = "BOOLEAN", "BIGINT", "DOUBLE", "VARCHAR"
DATE, TIMESTAMP, INTERVAL = "DATE", "TIMESTAMP", "INTERVAL"
DAYS = "INTERVAL DAY"
"""An interval of whole days. Added to a time, a day may have 23 or 25 hours."""

NULL = "NULL"
"""The type of the literal NULL, until its place in the expression decides the type."""

DTYPES = {
    BOOLEAN: "bool",
    BIGINT: "int64",
    DOUBLE: "float64",
    VARCHAR: "string",
    # These four count microseconds.
    DATE: "int64",
    TIMESTAMP: "int64",
    INTERVAL: "int64",
    DAYS: "int64",
}


def list_of(item: str) -> str:
    """Returns the type of a list."""
    return f"{item}[]"


def item_of(kind: str) -> str | None:
    """Returns the type of a list's items, or None if `kind` is no list."""
    return kind.removesuffix("[]") if kind.endswith("[]") else None


class Value(NamedTuple):
    """One value for each row.

    Attributes:
        data: A vector, or the `Items` of lists. It may hold anything where the value is NULL.
        valid: Where the value is not NULL.
    """

    data: Any
    valid: Tensor


class Items(NamedTuple):
    """The items of one list for each row. The items of row `i` start at `bounds[i]`."""

    values: Value
    bounds: Tensor

    def in_rows(self, vector: Tensor) -> Tensor:
        """Cuts a vector with one entry for each item into ragged rows."""
        return tf.RaggedTensor.from_row_splits(vector, self.bounds, validate=False)


class Times(NamedTuple):
    """Instants, and the clock on which a function is to read them."""

    instants: Tensor
    zone: Zone

    @property
    def local_seconds(self) -> Tensor:
        """What the clock shows, as whole seconds since 1970."""
        return self.zone.local_times(self.instants) // MICROSECONDS


class NeverNull(Value):
    """A value that is known to be valid in every row, so that no op has to check."""


def never_null(data: Tensor) -> Value:
    """Returns a vector as a `Value` that is valid in every row."""
    return NeverNull(data, tf.ones_like(data, tf.bool))


def all_of(*masks: Tensor) -> Tensor:
    """Returns where all masks hold."""
    return functools.reduce(tf.logical_and, masks)


def any_of(*masks: Tensor) -> Tensor:
    """Returns where some mask holds."""
    return functools.reduce(tf.logical_or, masks)
