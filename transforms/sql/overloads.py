"""What an entry in the table of functions is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from transforms.sql.values import NeverNull, Value, all_of

ANY = "ANY"
"""Any type but a list. It is the same type wherever it stands in one overload."""

TEXT = "TEXT"
"""Any type that can be cast to VARCHAR. The argument is cast before the call."""


@dataclass(frozen=True)
class Fixed:
    """A parameter that takes only a literal, which the function gets as a Python value.

    Attributes:
        name: The parameter's name in error messages.
    """

    type: str
    name: str


Parameter = str | Fixed


@dataclass(frozen=True)
class Overload:
    """One signature of a function, and its TensorFlow form.

    Attributes:
        compute: Takes the data of each argument, and must not fail on any data. Returns the data
            of the result, or a `Value` if it makes NULLs of its own. A NULL argument gives NULL.
        sees_nulls: Whether `compute` instead takes and returns a `Value`, and decides all NULLs.
        repeats: How many of the last parameters may be given again, any number of times.
        check: Takes the values of the `Fixed` parameters, and raises a ValueError if they are bad.
        reads_clock: Whether `compute` takes each TIMESTAMP as `Times`, with its zone.
    """

    takes: tuple[Parameter, ...]
    gives: str
    compute: Callable[..., Any]
    sees_nulls: bool = False
    repeats: int = 0
    check: Callable[..., object] | None = None
    reads_clock: bool = False

    def parameters(self, count: int) -> tuple[Parameter, ...] | None:
        """Returns the parameters of a call with `count` arguments, or None for a wrong count."""
        extra = count - len(self.takes)
        if not extra:
            return self.takes
        if extra < 0 or not self.repeats or extra % self.repeats:
            return None
        return self.takes + self.takes[-self.repeats :] * (extra // self.repeats)

    def apply(self, arguments: Sequence[Any]) -> Value:
        """Returns the result. An argument is a `Value`, unless its parameter is `Fixed`."""
        if self.sees_nulls:
            return self.compute(*arguments)
        data = [
            argument.data if isinstance(argument, Value) else argument for argument in arguments
        ]
        result = self.compute(*data)
        values = [value for value in [*arguments, result] if isinstance(value, Value)]
        nullable = [value for value in values if not isinstance(value, NeverNull)]
        valid = all_of(*(value.valid for value in nullable or values))
        return Value(result.data if isinstance(result, Value) else result, valid)

    def __str__(self) -> str:
        names = [
            parameter.name if isinstance(parameter, Fixed) else parameter
            for parameter in self.takes
        ]
        return f"({', '.join([*names, '...'] if self.repeats else names)})"


Functions = dict[str, list[Overload]]
"""The overloads of each name. A call gets the first overload that takes its arguments."""
