"""The limits on an expression's size. The derived columns that it reads count towards them."""

from collections import Counter

from transforms.sql.expressions import (
    Call,
    Chain,
    DerivedColumn,
    Expression,
    Literal,
    Previous,
    Reference,
    parts_of,
)
from transforms.sql.syntax import MAX_DEPTH
from transforms.sql.values import VARCHAR, item_of

MAX_COPIES = 100
"""A few steps that each double a text would take all memory."""


def checked_depth(expression: Expression) -> int:
    """Returns how many operations are nested in an expression, or raises a ValueError."""
    deepest, waiting = 0, [(expression, 0)]
    while waiting:
        part, depth = waiting.pop()
        if isinstance(part, Reference) and isinstance(part.column, DerivedColumn):
            depth += 1 + part.column.depth
        deepest = max(deepest, depth)
        waiting += [(inner, depth + 1) for inner in parts_of(part)]
    if deepest > MAX_DEPTH:
        raise ValueError(
            f"with the derived columns that it reads, it nests more than {MAX_DEPTH} operations"
        )
    return deepest


def checked_copies(expression: Expression) -> Counter[str]:
    """Returns how many copies of each column's text an expression's value may hold.

    For instance, `a || a` holds two copies of `a`. Raises a ValueError above `MAX_COPIES`.
    """
    copies = _copies(expression, Counter())
    for name, count in copies.most_common(1):
        if count > MAX_COPIES:
            raise ValueError(f"it repeats the text of {name!r} more than {MAX_COPIES} times")
    return copies


def _copies(expression: Expression, previous: Counter[str]) -> Counter[str]:
    match expression:
        case Reference(column=DerivedColumn(copies=copies)):
            return copies
        case Reference(column=column):
            return Counter([column.name])
        case Previous():
            return previous
        case Chain(steps=steps):
            for step in steps:
                previous = _copies(step, previous)
            return previous
        case Call(name=name, arguments=arguments):
            total: Counter[str] = Counter()
            for argument in arguments:
                in_argument = _copies(argument, previous)
                total = total + in_argument if name in ("||", "concat") else total | in_argument
            if VARCHAR not in (expression.type, item_of(expression.type)):
                return Counter(total.keys())
            factor = _repeats_of_match(expression)
            return Counter({column: count * factor for column, count in total.items()})
    return Counter()


def _repeats_of_match(call: Call) -> int:
    """Returns how often a replacement holds the text that it replaces."""
    literals = [argument for argument in call.arguments[1:3] if isinstance(argument, Literal)]
    texts = [literal.value for literal in literals if literal.value]
    if call.name not in ("replace", "regexp_replace") or len(texts) < 2:
        return 1
    pattern, replacement = texts
    return max(1, replacement.count(pattern) + replacement.count("\\0"))
