"""The limits of an expression, which count the derived columns that it reads as a part of it."""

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
    """Returns how many operations are nested in it, or raises a ValueError."""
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
    """Returns how often its value may hold each column's text, or raises a ValueError."""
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
                own = _copies(argument, previous)
                total = total + own if name in ("||", "concat") else total | own
            if VARCHAR not in (expression.type, item_of(expression.type)):
                return Counter(total.keys())
            factor = _repeats_of_match(expression)
            return Counter({column: count * factor for column, count in total.items()})
    return Counter()


def _repeats_of_match(call: Call) -> int:
    """Returns how often a replacement holds the text that it replaces."""
    texts = [one.value for one in call.arguments[1:3] if isinstance(one, Literal) and one.value]
    if call.name not in ("replace", "regexp_replace") or len(texts) < 2:
        return 1
    pattern, replacement = texts
    return max(1, replacement.count(pattern) + replacement.count("\\0"))
