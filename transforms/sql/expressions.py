"""A checked expression, and the column that it derives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from transforms import tensors
from transforms.column_types.raw_column import RawColumn
from transforms.lazy import Tensor, tf
from transforms.sql import columns
from transforms.sql.functions import FUNCTIONS
from transforms.sql.overloads import Fixed
from transforms.sql.values import DOUBLE, DTYPES, Value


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
        sources: The columns that the expression names.
        leaves: The columns of the file that it depends on, directly or not.
    """

    sql: str
    expression: Expression = field(repr=False, compare=False)
    sources: tuple[RawColumn, ...] = field(repr=False, compare=False)
    leaves: tuple[RawColumn, ...] = field(repr=False, compare=False)

    @property
    def inputs(self) -> tuple[RawColumn, ...]:
        return self.leaves

    def read(self, raw: Mapping[str, Tensor]) -> Tensor:
        rows = tensors.row_count(raw[self.leaves[0].name])
        return columns.to_raw(_Batch(raw, rows).evaluate(self.expression), self.type)


class _Batch:
    """Evaluates expressions on some rows, and each column only once."""

    def __init__(self, raw: Mapping[str, Tensor], rows: Tensor) -> None:
        self._raw = raw
        self._rows = rows
        self._columns: dict[str, Value] = {}

    def evaluate(self, expression: Expression) -> Value:
        if isinstance(expression, Literal):
            return self._literal(expression)
        if isinstance(expression, Call):
            return self._call(expression)
        name = expression.column.name
        if name not in self._columns:
            self._columns[name] = self._column(expression.column)
        return self._columns[name]

    def _literal(self, literal: Literal) -> Value:
        dtype, is_null = DTYPES[literal.type], literal.value is None
        scalar = tf.zeros([], dtype) if is_null else tf.constant(literal.value, dtype)
        return Value(tf.fill([self._rows], scalar), tf.fill([self._rows], not is_null))

    def _column(self, column: RawColumn) -> Value:
        if not isinstance(column, DerivedColumn):
            return columns.from_raw(self._raw[column.name], column)
        value = self.evaluate(column.expression)
        if column.expression.type == DOUBLE:
            return value  # It is not rounded to float32 on the way to another expression.
        return columns.from_raw(columns.to_raw(value, column.type), column)

    def _call(self, call: Call) -> Value:
        overload = FUNCTIONS[call.name][call.overload]
        parameters = overload.parameters(len(call.arguments)) or ()
        arguments = [
            argument.value
            if isinstance(parameter, Fixed) and isinstance(argument, Literal)
            else self.evaluate(argument)
            for parameter, argument in zip(parameters, call.arguments, strict=True)
        ]
        return overload.apply(arguments)
