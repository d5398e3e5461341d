"""Chooses the overload that takes a call's arguments, and casts them to its parameters."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from typing import Any

from transforms.columns.timestamp import microseconds_of
from transforms.columns.zones import UTC
from transforms.sql.clocks import zone_of_call
from transforms.sql.expressions import Call, Expression, Literal
from transforms.sql.functions import FUNCTIONS
from transforms.sql.functions.casts import cast_to
from transforms.sql.overloads import ANY, TEXT, Fixed, Overload, Parameter
from transforms.sql.values import (
    BIGINT,
    BOOLEAN,
    DATE,
    DAYS,
    DOUBLE,
    DTYPES,
    INTERVAL,
    NULL,
    TIMESTAMP,
    VARCHAR,
    item_of,
    list_of,
)

_WIDER = {BIGINT: DOUBLE, DATE: TIMESTAMP, DAYS: INTERVAL}
"""The implicit casts, from each type to its wider type."""


_FROM_STRING: dict[str, Callable[[str], Any]] = {
    BOOLEAN: lambda text: bool(["false", "true"].index(text.lower())),
    BIGINT: lambda text: whole_number(int(text)),
    DOUBLE: lambda text: finite_number(float(text)),
    DATE: lambda text: microseconds_of(datetime.combine(date.fromisoformat(text), time())),
    TIMESTAMP: lambda text: microseconds_of(datetime.fromisoformat(text)),
}
"""A quoted literal takes the type that its place asks for."""


def whole_number(number: int) -> int:
    """Returns the number if it fits a BIGINT, or raises a ValueError."""
    if abs(number) >= 2**63:
        raise ValueError(f"{number} does not fit in 64 bits")
    return number


def finite_number(number: float) -> float:
    """Returns the number if it is finite, or raises a ValueError."""
    if not abs(number) < float("inf"):
        raise ValueError(f"{number} is not a finite number")
    return number


def call(name: str, arguments: Sequence[Expression]) -> Call:
    """Returns a call of one of `FUNCTIONS`, or raises a ValueError that lists the overloads."""
    for index, overload in enumerate(FUNCTIONS[name]):
        parameters = overload.parameters(len(arguments))
        if parameters is None:
            continue
        common = _common_type(parameters, arguments)
        pairs = list(zip(parameters, arguments, strict=True))
        converted = [_argument(argument, parameter, common) for parameter, argument in pairs]
        if None in converted:
            continue
        if overload.check:
            fixed = [argument for parameter, argument in pairs if isinstance(parameter, Fixed)]
            overload.check(*(argument.value for argument in fixed if isinstance(argument, Literal)))
        gives = overload.gives.replace(ANY, common)
        taken = tuple(argument for argument in converted if argument)
        counts_from_1970 = gives == TIMESTAMP and overload.takes == (DOUBLE,)
        zone = UTC if counts_from_1970 else zone_of_call(overload, taken)
        return Call(gives, name, index, taken, zone)
    raise ValueError(_mismatch(name, arguments))


def cast(value: Expression, kind: str) -> Expression:
    """Returns a value as another type, or raises a ValueError."""
    if converted := _implicitly(value, kind) or _explicitly(value, kind):
        return converted
    if isinstance(value, Literal):
        raise ValueError(f"{value.value!r} is no {kind}")
    hint = ". Cast it to BIGINT first" if (value.type, kind) == (DOUBLE, VARCHAR) else ""
    hint = ". For seconds since 1970, use to_timestamp" if kind == TIMESTAMP else hint
    raise ValueError(f"{value.type} cannot be cast to {kind}{hint}")


def _is_quoted(value: Expression) -> bool:
    return isinstance(value, Literal) and value.type == VARCHAR


def _common_type(parameters: Sequence[Parameter], arguments: Sequence[Expression]) -> str:
    """Returns the type that ANY stands for in one call."""
    pairs = list(zip(parameters, arguments, strict=True))
    for parameter, argument in pairs:
        if parameter == list_of(ANY):
            return item_of(argument.type) or BIGINT
    generic = [
        argument for parameter, argument in pairs if parameter == ANY and argument.type in DTYPES
    ]
    kinds = [argument.type for argument in generic if not _is_quoted(argument)]
    if not kinds:
        return VARCHAR if generic else BIGINT
    return _WIDER[kinds[0]] if _WIDER.get(kinds[0]) in kinds else kinds[0]


def _argument(value: Expression, parameter: Parameter, common: str) -> Expression | None:
    if isinstance(parameter, Fixed):
        return value if isinstance(value, Literal) and value.type == parameter.type else None
    if parameter == TEXT:
        return _implicitly(value, VARCHAR) or _explicitly(value, VARCHAR)
    return _implicitly(value, parameter.replace(ANY, common))


def _implicitly(value: Expression, kind: str) -> Expression | None:
    if value.type == kind:
        return value
    if value.type == NULL:
        return Literal(kind, None) if kind in DTYPES else None
    if isinstance(value, Literal) and value.type == VARCHAR and kind in _FROM_STRING:
        try:
            return _from_string(value.value, kind)
        except ValueError:
            return None
    return _explicitly(value, kind) if _WIDER.get(value.type) == kind else None


def _from_string(text: str | None, kind: str) -> Literal:
    if text is None:
        return Literal(kind, None)
    has_offset = kind == TIMESTAMP and datetime.fromisoformat(text).tzinfo
    return Literal(kind, _FROM_STRING[kind](text), UTC if has_offset else None)


def _explicitly(value: Expression, kind: str) -> Call | None:
    if _is_quoted(value):
        return None
    for index, overload in enumerate(FUNCTIONS[cast_to(kind)]):
        if overload.takes == (value.type,):
            return Call(kind, cast_to(kind), index, (value,), zone_of_call(overload, [value]))
    return None


def _mismatch(name: str, arguments: Sequence[Expression]) -> str:
    overloads = FUNCTIONS[name]
    argument_types = ", ".join(
        repr(argument.value)
        if isinstance(argument, Literal) and _is_quoted(argument)
        else argument.type
        for argument in arguments
    )
    if all(
        set(overload.takes) <= {ANY, BOOLEAN} and ANY in overload.takes for overload in overloads
    ):
        needs = "a BOOLEAN for each condition, and " if BOOLEAN in overloads[0].takes else ""
        if any(overload.parameters(len(arguments)) for overload in overloads):
            return f"{name} takes {needs}values of one type, and is given ({argument_types})"
    message = f"{name} takes {' or '.join(map(str, overloads))}, and is given ({argument_types})"
    if any(map(_has_fixed, overloads)):
        message += ". What is in lower case must be a literal"
    return message


def _has_fixed(overload: Overload) -> bool:
    return any(isinstance(parameter, Fixed) for parameter in overload.takes)
