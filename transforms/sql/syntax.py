"""Parses an expression with sqlglot, and points into its text."""

import functools
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects import DuckDB
from sqlglot.errors import ParseError, TokenError

MAX_DEPTH = 100
_CHAINED = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.DPipe, exp.And, exp.Or)
_SHOWN = 40
"""How many characters a message shows on each side of the fault."""


class ExpressionError(ValueError):
    """A fault in an expression. The message points at the fault."""

    def __init__(self, problem: str, sql: str, start: int, stop: int) -> None:
        first = max(start - _SHOWN, 0)
        stop = min(stop, start + 2 * _SHOWN)
        excerpt = sql[first : stop + _SHOWN]
        shown = "".join(" " if character.isspace() else character for character in excerpt)
        pointer = " " * (start - first) + "^" * max(stop - start, 1)
        sentence = problem if problem[-1] in ".?" else f"{problem}."
        super().__init__(f"{sentence}\n    {shown}\n    {pointer}")


class _Parser(DuckDB.parser_class):
    """Leaves every call as it was written. sqlglot would rewrite many for other dialects."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar = {
        name: DuckDB.parser_class.FUNCTION_PARSERS[name] for name in ("CAST", "TRY_CAST", "EXTRACT")
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar = {
        "CASE": DuckDB.parser_class.NO_PAREN_FUNCTION_PARSERS["CASE"]
    }


def parse(sql: str) -> exp.Expr:
    """Returns the syntax tree of one expression, or raises an ExpressionError."""
    dialect = DuckDB()
    too_deep = ExpressionError(
        f"it nests more than {MAX_DEPTH} operations. Derive a part of it first", sql, 0, len(sql)
    )
    try:
        trees = _Parser(dialect=dialect).parse(dialect.tokenize(sql), sql)
    except TokenError:
        raise ExpressionError("a quote or a comment is not closed", sql, 0, len(sql)) from None
    except ParseError as error:
        fault = error.errors[0]
        start = max(sql.find(fault["start_context"] + fault["highlight"]), 0)
        start += len(fault["start_context"])
        problem = "this is not valid SQL. A name with spaces needs double quotes"
        raise ExpressionError(problem, sql, start, start + len(fault["highlight"])) from None
    except RecursionError:
        raise too_deep from None
    if len(trees) != 1 or trees[0] is None:
        raise ExpressionError("give one expression", sql, 0, len(sql))
    level: list[exp.Expr] = trees
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in _operands(node)]
    if level:
        raise too_deep
    return trees[0]


def links_of(node: exp.Expr) -> list[exp.Expr]:
    """Returns the operators of a run such as `a + b - c` in order, given the last operator."""
    links: list[exp.Expr] = []
    while isinstance(node, _CHAINED):
        links.append(node)
        node = node.this
    return links[::-1]


def _operands(node: exp.Expr) -> list[exp.Expr]:
    if links := links_of(node):
        return [links[0].this, *(link.expression for link in links)]
    return list(node.iter_expressions())


def column_name(node: exp.Column) -> str:
    """Returns the name that a reference spells. A nested column has dots in it."""
    return ".".join(part.name for part in node.parts)


@functools.lru_cache(maxsize=4096)
def column_names(sql: str) -> tuple[str, ...]:
    """Returns the names of the columns that an expression reads, as it spells them."""
    return tuple(dict.fromkeys(map(column_name, parse(sql).find_all(exp.Column, bfs=False))))


def error_at(node: exp.Expr, problem: str, sql: str) -> ExpressionError:
    """Returns an error that points at a call's name, or else at all of a node."""
    parts = [node] if "start" in node.meta else node.walk()
    places = [part.meta for part in parts if "start" in part.meta]
    start = min((place["start"] for place in places), default=0)
    stop = max((place["end"] + 1 for place in places), default=len(sql))
    return ExpressionError(problem, sql, start, stop)
