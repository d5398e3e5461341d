"""Follows the zones of columns through an expression.

A column's times are on the clock of its zone. A date, and a literal with no offset, are on no clock
until a call puts them beside a time that is.
"""

from collections.abc import Sequence

from transforms.columns.zones import SEVERAL
from transforms.sql.expressions import (
    Call,
    Chain,
    DerivedColumn,
    Expression,
    Literal,
    Reference,
    parts_of,
)
from transforms.sql.functions import FUNCTIONS, times
from transforms.sql.overloads import Overload
from transforms.sql.values import TIMESTAMP, list_of


def zone_of_call(overload: Overload, arguments: Sequence[Expression]) -> str | None:
    """Returns the one clock of a call's times, or raises a ValueError if it needs one in vain."""
    timed = _times_among(arguments)
    zones = {one.zone for one in timed if not isinstance(one, Literal)} - {None}
    zone = SEVERAL if len(zones) > 1 else next(iter(zones), None)
    read_on = [one.zone or zone for one in timed if overload.reads_clock or not one.zone]
    if SEVERAL in read_on:
        raise ValueError(f"it needs one clock, and these times are of columns in {SEVERAL}")
    return zone


def clock_columns(expression: Expression) -> frozenset[str]:
    """Returns the columns of which an expression takes a part of the calendar."""
    if isinstance(expression, Reference):
        return expression.column.clock_columns
    found = [clock_columns(part) for part in parts_of(expression)]
    if isinstance(expression, Call) and FUNCTIONS[expression.name][expression.overload].reads_clock:
        literals = [one.value for one in expression.arguments if isinstance(one, Literal)]
        if not times.is_same_on_all_clocks(expression.name, literals):
            found += map(time_sources, _times_among(expression.arguments))
    return frozenset[str]().union(*found)


def time_sources(expression: Expression) -> frozenset[str]:
    """Returns the columns, other than derived ones, on whose clocks an expression's times are."""
    if isinstance(expression, Call):
        return frozenset[str]().union(*map(time_sources, _times_among(expression.arguments)))
    if isinstance(expression, Chain):
        return time_sources(expression.steps[-1])
    if not isinstance(expression, Reference):
        return frozenset()
    column = expression.column
    if isinstance(column, DerivedColumn):
        return time_sources(column.expression) if column.zone else frozenset()
    return frozenset([column.name])


def _times_among(arguments: Sequence[Expression]) -> list[Expression]:
    return [one for one in arguments if one.type in (TIMESTAMP, list_of(TIMESTAMP))]
