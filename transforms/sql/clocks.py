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
    """Returns the zone that a call's times share, or `SEVERAL` if their zones differ.

    Raises:
        ValueError: The call needs a single zone, and its times are in several.
    """
    timed = _times_among(arguments)
    zones = {argument.zone for argument in timed if not isinstance(argument, Literal)} - {None}
    zone = SEVERAL if len(zones) > 1 else next(iter(zones), None)
    needed_zones = [
        argument.zone or zone for argument in timed if overload.reads_clock or not argument.zone
    ]
    if SEVERAL in needed_zones:
        raise ValueError(f"it needs one clock, and these times are of columns in {SEVERAL}")
    return zone


def clock_columns(expression: Expression) -> frozenset[str]:
    """Returns the columns whose zones affect an expression, such as `t` in `hour(t)`."""
    if isinstance(expression, Reference):
        return expression.column.clock_columns
    column_sets = [clock_columns(part) for part in parts_of(expression)]
    if isinstance(expression, Call) and FUNCTIONS[expression.name][expression.overload].reads_clock:
        literals = [part.value for part in expression.arguments if isinstance(part, Literal)]
        if not times.is_same_on_all_clocks(expression.name, literals):
            column_sets += map(time_sources, _times_among(expression.arguments))
    return frozenset[str]().union(*column_sets)


def time_sources(expression: Expression) -> frozenset[str]:
    """Returns the non-derived columns from which an expression's times get their zones."""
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
    return [argument for argument in arguments if argument.type in (TIMESTAMP, list_of(TIMESTAMP))]
