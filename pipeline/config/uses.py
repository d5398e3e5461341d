"""What a config does with each column that it names."""

import enum
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Role(enum.Flag):
    """Why a section names a column. The last members are common combinations of roles."""

    FEATURE = enum.auto()
    """An op reads the column."""
    TARGET = enum.auto()
    """The column is a label or the weight."""
    FILTERED = enum.auto()
    """A filter tests the column. The next three roles tell how: by bounds, a list or a length."""
    BOUNDED = enum.auto()
    LISTED = enum.auto()
    MEASURED = enum.auto()
    KEY = enum.auto()
    """Rows are matched by the column, with a side table's rows or with earlier ones."""
    TIME = enum.auto()
    """The column says which rows are earlier, for a join, a history or the split."""
    REMEMBERED = enum.auto()
    """A history is made of the column's earlier values."""
    SPLIT_COLUMN = enum.auto()
    """The split's method goes by the column."""
    SPLIT_KEY = enum.auto()
    """Rows that are equal in such columns share a split. The cells are only hashed."""
    IGNORED = enum.auto()
    """Copies of a row may differ in the column."""
    DEDUPE = enum.auto()
    RECORD_KEY = enum.auto()
    """The column says to which group or series a row belongs."""
    RECORD_ORDER = enum.auto()
    """The rows of a group or a series are sorted by the column."""
    CONTEXT = enum.auto()
    """The column has one value for all rows of a record."""
    STEPPED = enum.auto()
    """The column is filled in absent steps, or is known in advance."""
    CARRIED = enum.auto()
    """The column's values are handed on beside the features."""
    EXPRESSION = enum.auto()
    """SQL reads the column, perhaps in another letter case."""

    PLACING = RECORD_KEY | RECORD_ORDER
    NAMED = (
        FEATURE
        | TARGET
        | FILTERED
        | KEY
        | TIME
        | REMEMBERED
        | SPLIT_COLUMN
        | DEDUPE
        | PLACING
        | CONTEXT
        | STEPPED
        | CARRIED
    )
    """The roles in which the column's values are needed, and the config spells its name exactly."""
    USED = NAMED | EXPRESSION


class Use(NamedTuple):
    """One mention of a column, with the config's key at which it stands."""

    column: str
    role: Role
    key: str


def uses_of(columns: Iterable[str | None] | None, role: Role, key: str) -> Iterator[Use]:
    """Yields a `Use` for each column, skipping any that is None or empty."""
    return (Use(column, role, key) for column in columns or () if column)
