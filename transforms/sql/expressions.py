"""A checked expression, and the column that it derives."""

from dataclasses import dataclass, field
from typing import Any

from transforms.column_types.raw_column import RawColumn


@dataclass(frozen=True)
class Literal:
    """The same value for all rows. None is NULL."""

    type: str
    value: Any


@dataclass(frozen=True)
class Reference:
    """The values of a column."""

    type: str
    column: RawColumn


@dataclass(frozen=True)
class Call:
    """An operator or a function, whose arguments have the types of its parameters.

    Attributes:
        overload: Which of the overloads that `FUNCTIONS` has for the name.
    """

    type: str
    name: str
    overload: int
    arguments: tuple["Expression", ...]


Expression = Literal | Reference | Call


@dataclass(frozen=True, kw_only=True)
class DerivedColumn(RawColumn):
    """A column that the graph computes from others.

    Attributes:
        sql: The expression as the config gives it.
        leaves: The columns of the file that it depends on, directly or not.
        ancestors: The names of all columns that it depends on, derived ones too.
    """

    sql: str
    expression: Expression = field(repr=False, compare=False)
    leaves: tuple[RawColumn, ...] = field(repr=False, compare=False)
    ancestors: frozenset[str] = field(repr=False, compare=False)

    @property
    def inputs(self) -> tuple[RawColumn, ...]:
        return self.leaves

    @property
    def lineage(self) -> frozenset[str]:
        return self.ancestors | {self.name}
