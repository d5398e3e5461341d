"""Turns the text of an expression into a derived column, and checks its names and types."""

import contextlib
from collections.abc import Iterator, Mapping

from sqlglot import exp

from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.options import resolve_name, suggest
from transforms.sql import calls, clocks, columns, limits, syntax
from transforms.sql.expressions import (
    Chain,
    DerivedColumn,
    Expression,
    Literal,
    Previous,
    Reference,
)
from transforms.sql.functions import FUNCTIONS
from transforms.sql.functions.maths import CONSTANTS
from transforms.sql.values import (
    BIGINT,
    BOOLEAN,
    DATE,
    DAYS,
    DOUBLE,
    INTERVAL,
    NULL,
    TIMESTAMP,
    VARCHAR,
    item_of,
)

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.IntDiv: "//",
    exp.Mod: "%",
    exp.Pow: "**",
    exp.DPipe: "||",
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.And: "AND",
    exp.Or: "OR",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)

_TYPE_NAMES = {
    "BOOLEAN": BOOLEAN,
    **dict.fromkeys(["TINYINT", "SMALLINT", "INT", "BIGINT"], BIGINT),
    **dict.fromkeys(["FLOAT", "DOUBLE"], DOUBLE),
    **dict.fromkeys(["TEXT", "VARCHAR"], VARCHAR),
    "DATE": DATE,
    **dict.fromkeys(["TIMESTAMP", "TIMESTAMPNTZ", "TIMESTAMPTZ", "DATETIME"], TIMESTAMP),
}


def derive(name: str, sql: str, known: Mapping[str, RawColumn]) -> DerivedColumn:
    """Returns the column that `sql` derives from `known` columns, or raises an ExpressionError."""
    checker, tree = _Checker(sql, known), syntax.parse(sql)
    expression = checker.check(tree)
    item = item_of(expression.type)
    with checker.at(tree):
        if not checker.sources:
            raise ValueError("it reads no column. Single quotes make a string, not a name")
        if expression.type in (INTERVAL, DAYS):
            raise ValueError("a column cannot hold an INTERVAL. Use date_diff, or epoch")
        depth = limits.checked_depth(expression)
        copies = limits.checked_copies(expression)
    sources = checker.sources.values()
    return DerivedColumn(
        name,
        columns.COLUMN_TYPES[item or expression.type],
        shape=(None,) if item else (),
        zone=expression.zone if TIMESTAMP in (item, expression.type) else None,
        sql=sql,
        expression=expression,
        leaves=tuple(inputs_for(sources)),
        ancestors=frozenset().union(*(source.lineage for source in sources)),
        clocks=clocks.clock_columns(expression),
        depth=depth,
        copies=copies,
    )


class _Checker:
    def __init__(self, sql: str, known: Mapping[str, RawColumn]) -> None:
        self._sql = sql
        self._known = known
        self.sources: dict[str, RawColumn] = {}

    @contextlib.contextmanager
    def at(self, node: exp.Expr) -> Iterator[None]:
        """Turns a plain ValueError into an ExpressionError that points at a node."""
        try:
            yield
        except syntax.ExpressionError:
            raise
        except ValueError as error:
            raise syntax.error_at(node, str(error), self._sql) from None

    def check(self, node: exp.Expr) -> Expression:
        with self.at(node):
            _check_grouping(node)
            checked = self._leaf(node) or self._operator(node) or self._construct(node)
            if checked is None:
                raise ValueError(_unsupported(node))
            return calls.call("NOT", [checked]) if node.args.get("negate") else checked

    def _call(self, name: str, *nodes: exp.Expr) -> Expression:
        return calls.call(name, [self.check(node) for node in nodes])

    def _leaf(self, node: exp.Expr) -> Expression | None:
        match node:
            case exp.Column():
                return self._reference(syntax.column_name(node))
            case exp.Null():
                return Literal(NULL, None)
            case exp.Boolean():
                return Literal(BOOLEAN, node.this)
            case exp.Literal() if node.is_string:
                return Literal(VARCHAR, node.this)
            case exp.Literal():
                return _number(node.this)
            case exp.Neg() if isinstance(node.this, exp.Literal) and node.this.is_number:
                return _number(f"-{node.this.this}")
        return None

    def _operator(self, node: exp.Expr) -> Expression | None:
        match node:
            case exp.Paren():
                return self.check(node.this)
            case exp.Neg():
                return self._call("-", node.this)
            case exp.Not():
                return self._call("NOT", node.this)
            case exp.NullSafeNEQ():
                same = self._call("IS NOT DISTINCT FROM", node.this, node.expression)
                return calls.call("NOT", [same])
            case exp.Is() if isinstance(node.expression, exp.Null | exp.Boolean):
                return self._call(f"IS {node.expression.sql()}", node.this)
            case exp.Like() | exp.ILike():
                escape = [node.parent.expression] if isinstance(node.parent, exp.Escape) else []
                return self._call(node.key.upper(), node.this, node.expression, *escape)
            case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
                return self.check(node.this)
            case exp.Between() if not node.args.get("symmetric"):
                return self._call("BETWEEN", node.this, node.args["low"], node.args["high"])
            case exp.In() if node.expressions:
                return self._call("IN", node.this, *node.expressions)
            case exp.In() if node.args.get("field"):
                return self._call("contains", node.args["field"], node.this)
            case exp.Bracket() if len(node.expressions) == 1:
                return self._call("[]", node.this, *node.expressions)
        if links := syntax.links_of(node):
            return self._chain(links)
        name = _OPERATORS.get(type(node))
        return self._call(name, node.this, node.expression) if name else None

    def _chain(self, links: list[exp.Expr]) -> Expression:
        """Checks a run of operators, and flattens the run into a `Chain`.

        A step that gives a time stays nested in the next step, so that the time's zone can be
        traced to its columns.
        """
        steps, left = [], self.check(links[0].this)
        for link in links:
            with self.at(link):
                step = calls.call(_OPERATORS[type(link)], [left, self.check(link.expression)])
            left = step if step.type == TIMESTAMP else Previous(step.type, step.zone)
            if left is not step or link is links[-1]:
                steps.append(step)
        return Chain(tuple(steps)) if len(steps) > 1 else steps[0]

    def _construct(self, node: exp.Expr) -> Expression | None:
        match node:
            case exp.Anonymous():
                return self._function(node.name.lower(), node.expressions)
            case exp.Case():
                return self._case(node)
            case exp.Cast():
                return calls.cast(self.check(node.this), _type_named(node.to))
            case exp.Extract() if node.name.lower() == "epoch":
                return self._call("epoch", node.expression)
            case exp.Extract():
                return self._call("date_part", exp.Literal.string(node.name), node.expression)
            case exp.Interval() if node.unit:
                unit = node.unit.name
                name = DAYS if unit.lower().removesuffix("s") in ("day", "week") else INTERVAL
                return self._call(name, node.this, exp.Literal.string(unit))
        return None

    def _reference(self, spelling: str) -> Reference:
        name = resolve_name(spelling, self._known)
        if name is None:
            raise ValueError(f"there is no column {spelling!r}. {suggest(spelling, self._known)}")
        column = self.sources[name] = self._known[name]
        kind = columns.sql_type(column)
        if kind is None:
            raise ValueError(f"{name!r} holds files or matrices, which an expression cannot read")
        return Reference(kind, column)

    def _function(self, name: str, arguments: list[exp.Expr]) -> Expression:
        if name in CONSTANTS and not arguments:
            return Literal(DOUBLE, CONSTANTS[name])
        if name not in FUNCTIONS:
            functions = [function for function in FUNCTIONS if function.islower()]
            raise ValueError(f"there is no function {name!r}. {suggest(name, functions)}")
        return self._call(name, *arguments)

    def _case(self, node: exp.Case) -> Expression:
        arguments = [self.check(node.args.get("default") or exp.Null())]
        for branch in node.args["ifs"]:
            with self.at(branch.this):
                compared = node.this and self._call("=", node.this, branch.this)
            arguments += [compared or self.check(branch.this), self.check(branch.args["true"])]
        return calls.call("CASE", arguments)


def _number(digits: str) -> Literal:
    if digits.lstrip("-").replace("_", "").isdigit():
        return Literal(BIGINT, calls.whole_number(int(digits)))
    return Literal(DOUBLE, calls.finite_number(float(digits)))


def _type_named(written: exp.DataType) -> str:
    if written.this.name not in _TYPE_NAMES:
        choices = ", ".join(dict.fromkeys(_TYPE_NAMES.values()))
        raise ValueError(f"nothing is cast to {written.sql('duckdb')}. Choose from {choices}")
    return _TYPE_NAMES[written.this.name]


def _check_grouping(node: exp.Expr) -> None:
    """Refuses the chains that SQL forbids, or that sqlglot groups differently from DuckDB."""
    operands = [node.this, node.args.get("expression")]
    if isinstance(node, _COMPARISONS) and any(
        isinstance(operand, _COMPARISONS) for operand in operands
    ):
        raise ValueError("comparisons cannot be chained. Use AND, BETWEEN or parentheses")


def _unsupported(node: exp.Expr) -> str:
    if isinstance(node, exp.Alias):
        return "an operator is missing here. A name with spaces needs double quotes"
    if isinstance(node, exp.RegexpLike | exp.RegexpFullMatch | exp.SimilarTo):
        return "use regexp_matches or regexp_full_match here"
    if isinstance(node, exp.Window | exp.Query):
        return "an expression reads one row, so it has no windows or queries"
    return f"{node.sql('duckdb')[:60]} is not supported"
