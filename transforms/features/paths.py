"""Turns one chain of ops into a feature's nodes: follows its types, and adds the implied ops."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from transforms.columns.base import Constant
from transforms.features.dag import Node, column_type
from transforms.ops.base import Op
from transforms.ops.implied import STATISTICS, FillNumbers, FillValues, ToFloat32
from transforms.ops.interfaces import ReadsNumbers, is_partial, sources_of

Step = tuple[Op, str]
"""An op, and the type that it takes."""


def typed(chain: Sequence[Op], taken: str) -> tuple[list[Step], str]:
    """Follows the types through a chain. Returns its steps, and the last op's output type."""
    steps: list[Step] = []
    for named in chain:
        for op in named.expand(taken):
            if steps and (taken not in op.takes or sources_of(op)):
                raise ValueError(f"{op.op} cannot follow {steps[-1][0].op}")
            if taken not in op.takes:
                raise ValueError(
                    f"{op.op} takes {', '.join(op.takes)}, and the column is {taken}."
                    " Choose another op, or set the type under `columns`"
                )
            steps.append((op, taken))
            taken = op.output_type(taken)
    return steps, taken


def nodes_of(
    name: str, steps: Sequence[Step], gives: str, options: Mapping[str, Any]
) -> tuple[Node, ...]:
    """Returns a feature's nodes: its steps, with the implied ops added.

    Each run of ops that read the same form may get a fill. The feature's `options` apply only to
    the fill of the first run.
    """
    nodes: list[Node] = []
    for _, run_steps in itertools.groupby(steps, lambda step: step[0].reads):
        run = list(run_steps)
        path = _with_fill(run, options if not nodes else {})
        declared = [op for op, _ in run]
        for position, (op, taken) in enumerate(path):
            is_implied = not any(op is declared_op for declared_op in declared)
            # The graph converts a feature's sources. A node converts the result of another op.
            follows_op = any(not node.is_implied for node in nodes)
            converts = follows_op and (not position or taken not in ("float", "string"))
            nodes.append(Node((name, len(nodes)), op, taken, converts, is_implied))
    last = steps[-1][0]
    if gives == "float" and any(op.reads != "raw" for op, _ in steps):
        converts = last.reads == "text"
        nodes.append(Node((name, len(nodes)), ToFloat32(), gives, converts, is_implied=True))
    return tuple(nodes)


def _with_fill(run: list[Step], options: Mapping[str, Any]) -> list[Step]:
    first, taken = run[0]
    flag = options.get("flag_missing", False)
    statistic, constant = _fill(options.get("fill"), first, taken)
    if first.reads != "numbers":
        if statistic is None and constant is None and not flag:
            return run
        kind = "string" if first.reads == "text" else column_type(taken).name
        filled = FillValues(type=kind, statistic=statistic, constant=constant, flag=flag)
        return [(filled, taken), *run]
    # Fixed arithmetic comes before the fill, since it may make missing values of its own.
    fixed = list(itertools.takewhile(lambda step: _is_fixed_arithmetic(*step), run))
    rest = run[len(fixed) :]
    for op, _ in rest:
        if is_partial(op):
            raise ValueError(
                f"{op.op} is not defined for all scaled values. Put it before the scaler"
            )
    following = rest[0][0] if rest else None
    takes_missing = isinstance(following, ReadsNumbers) and following.takes_missing
    needs_default = constant is None and not takes_missing
    fill = FillNumbers(
        statistic=statistic or ("mean" if needs_default else None),
        constant=constant,
        flag=flag,
        before=() if constant is None else tuple(op for op, _ in fixed),
    )
    after_fill = [(op, "float") for op, _ in rest[:1]]
    return [*fixed, (fill, "float" if fixed else taken), *after_fill, *rest[1:]]


def _is_fixed_arithmetic(op: Op, taken: str) -> bool:
    return op.output_type(taken) == "float" and op.summary is None


def _fill(fill: Constant | None, first: Op, taken: str) -> tuple[str | None, Constant | None]:
    """Returns the option `fill` as either a statistic or a constant, if it is given."""
    if fill is None:
        return None, None
    kind = column_type(taken)
    if fill in STATISTICS and not kind.is_file:
        if kind.is_text or first.reads == "text":
            raise ValueError(f"categories have no {fill}. Give `fill` a constant")
        return str(fill), None
    constant = kind.constant(fill)
    if kind.is_text:
        return None, constant
    if kind.is_fractional or first.reads == "numbers":
        return None, float(constant)
    if constant != int(constant):
        raise ValueError(f"`fill` must be a whole number for this {taken} column")
    return None, str(int(constant)) if first.reads == "text" else int(constant)
