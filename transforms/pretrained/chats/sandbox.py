"""Jinja's sandbox, with limits on the work and the memory of one rendering."""

import contextvars
from collections.abc import Iterable, Mapping, Sized
from typing import Any

import jinja2
import jinja2.sandbox
from jinja2 import nodes

MAX_STEPS = 2_000_000
"""A step is one turn of a loop. A template may loop over all 1,000 messages for each message."""

MAX_CHARACTERS = 2**27
_STEPS_PER_CALL, _MAX_POWER_BITS = 10, 2**16

_steps_left = contextvars.ContextVar[int]("steps_left")


class OverLimit(Exception):
    """A template does more than any conversation needs. The message has no subject."""


class Sandbox(jinja2.sandbox.ImmutableSandboxedEnvironment):
    """An environment whose templates can reach neither files nor Python, and always end."""

    intercepted_binops = frozenset(["+", "*", "**"])

    def limited(self, source: str, variables: Mapping[str, Any]) -> jinja2.Template:
        """Compiles a template for `render`."""
        self.filters |= {"counted": _counted, "bounded": _bounded}
        tree = self.parse(source)
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = _filtered(loop.iter, "counted")
        for concatenation in list(tree.find_all(nodes.Concat)):
            concatenation.nodes = [_filtered(part, "bounded") for part in concatenation.nodes]
        tree.set_environment(self)
        return self.from_string(tree, dict(variables))

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _spend(_STEPS_PER_CALL)
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "*":
            for repeated, times in (left, right), (right, left):
                if isinstance(repeated, Sized) and isinstance(times, int):
                    _check_length(len(repeated) * times)
        elif (
            operator == "**"
            and isinstance(left, int)
            and left.bit_length() * right > _MAX_POWER_BITS
        ):
            raise OverLimit(f"makes a number of more than {_MAX_POWER_BITS:,} bits")
        return _bounded(super().call_binop(context, operator, left, right))


def render(template: jinja2.Template, **variables: Any) -> str:
    """Returns the text, or raises OverLimit."""
    _steps_left.set(MAX_STEPS)
    pieces, length = [], 0
    try:
        for piece in template.generate(**variables):
            pieces.append(piece)
            _check_length(length := length + len(piece))
    except RecursionError:
        raise OverLimit("calls itself without end") from None
    return "".join(pieces)


def _filtered(value: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(value, name, [], [], None, None, lineno=value.lineno)


@jinja2.pass_context  # That keeps Jinja from calling it once, while it compiles.
def _counted(_context: Any, items: Iterable[Any]) -> Iterable[Any]:
    items = items if isinstance(items, Sized) else list(items)
    _spend(len(items))
    return items


def _bounded(value: Any) -> Any:
    if isinstance(value, str | list | tuple):
        _check_length(len(value))
    return value


def _spend(steps: int) -> None:
    _steps_left.set(left := _steps_left.get() - steps)
    if left < 0:
        raise OverLimit(f"takes more than the limit of {MAX_STEPS:,} steps")


def _check_length(length: int) -> None:
    if length > MAX_CHARACTERS:
        raise OverLimit(f"makes a text of more than the limit of {MAX_CHARACTERS:,} characters")
