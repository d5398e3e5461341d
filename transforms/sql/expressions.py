"""A checked expression, and the column that it derives."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from transforms.columns.raw_column import RawColumn


@dataclass(frozen=True)
class Literal:
    """The same value for all rows. None is NULL.

    Attributes:
        zone: UTC for a time that is written with an offset.
    """

    type: str
    value: Any
    zone: str | None = None


@dataclass(frozen=True)
class Reference:
    """The values of a column."""

    type: str
    column: RawColumn

    @property
    def zone(self) -> str | None:
        """The time zone of the column's times."""
        return self.column.zone


@dataclass(frozen=True)
class Call:
    """An operator or a function, whose arguments have the types of its parameters.

    Attributes:
        overload: The index of the chosen overload in `FUNCTIONS[name]`.
        zone: The time zone of the times among the arguments, and of a result that is a time.
    """

    type: str
    name: str
    overload: int
    arguments: tuple["Expression", ...]
    zone: str | None = None


@dataclass(frozen=True)
class Previous:
    """The result of the previous step of a `Chain`. It stands as the leftmost operand of a step."""

    type: str
    zone: str | None = None


@dataclass(frozen=True)
class Chain:
    """A run of operators such as `a + b + c`, held flat so that it may be of any length."""

    steps: tuple[Call, ...]

    @property
    def type(self) -> str:
        """The type of the last step."""
        return self.steps[-1].type

    @property
    def zone(self) -> str | None:
        """The time zone of the last step."""
        return self.steps[-1].zone


Expression = Literal | Reference | Call | Previous | Chain


def parts_of(expression: Expression) -> tuple[Expression, ...]:
    """Returns the expressions directly inside an expression."""
    if isinstance(expression, Chain):
        return expression.steps
    return expression.arguments if isinstance(expression, Call) else ()


@dataclass(frozen=True, kw_only=True)
class DerivedColumn(RawColumn):
    """A column that the graph computes from others.

    Attributes:
        sql: The expression as the config gives it.
        leaves: The columns of the file that the expression depends on, directly or not.
        ancestors: The names of all columns that the expression depends on, derived ones too.
        clocks: The ancestors whose time zones affect the values.
        depth: How many operations are nested, counting the derived columns that are read.
        copies: How many copies of each leaf's text a value may hold.
    """

    sql: str
    expression: Expression = field(repr=False, compare=False)
    leaves: tuple[RawColumn, ...] = field(repr=False, compare=False)
    ancestors: frozenset[str] = field(repr=False, compare=False)
    clocks: frozenset[str] = field(repr=False, compare=False)
    depth: int = field(repr=False, compare=False)
    copies: Counter[str] = field(repr=False, compare=False)

    @property
    def inputs(self) -> tuple[RawColumn, ...]:
        return self.leaves

    @property
    def lineage(self) -> frozenset[str]:
        return self.ancestors | {self.name}

    @property
    def clock_columns(self) -> frozenset[str]:
        return self.clocks
