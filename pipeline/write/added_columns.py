"""Describes the columns that come from side tables, earlier rows and tokenizers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pipeline.config import durations
from pipeline.config.history import History
from pipeline.config.join import Join
from pipeline.fit.result import Fitted
from pipeline.messages.findings import Finding
from pipeline.output import layout
from pipeline.output.manifest import JoinEntry
from pipeline.plan.context import GraphContext
from pipeline.plan.plan import Plan
from pipeline.prepare.row_counts import RowCounts
from transforms.columns.raw_column import inputs_for
from transforms.serving import signatures


def join_entries(plan: Plan, counts: RowCounts) -> list[JoinEntry]:
    """Returns the manifest's entry for each join."""
    return [
        JoinEntry(
            name=join.name,
            key=list(join.key),
            columns=list(join.added),
            unmatched=counts.unmatched[number],
            lookup=layout.LOOKUP.format(number) if join.serving == "lookup" else None,
        )
        for number, join in enumerate(plan.config.join)
    ]


def unmatched_warnings(plan: Plan, counts: RowCounts) -> Iterator[Finding]:
    """Warns of rows that are stored without a match. Rejected rows have their own warning."""
    rows = counts.read - counts.past_read - counts.filtered
    for number, join in enumerate(plan.config.join):
        if counts.unmatched[number] and join.unmatched == "missing":
            yield Finding(
                "unmatched_rows",
                f"{counts.unmatched[number]:,} of {rows:,} rows have no"
                f" match in {join.name}, so its columns are missing in them. `unmatched: reject`"
                " lists such rows.",
                columns=tuple(join.key),
                counts={"rows": counts.unmatched[number]},
            )


class PreparedColumn(NamedTuple):
    """What a prepared column holds, in words and as data."""

    description: str
    recipe: dict[str, Any]


def prepared_columns(fitted: Fitted, context: GraphContext) -> dict[str, PreparedColumn]:
    """Describes each prepared column, by name.

    A prepared column is one that a served model needs but cannot compute, and that the input's
    files do not have.
    """
    plan, config = context.plan, context.plan.config
    if not (config.join or config.history or plan.dag.prepared):
        return {}
    graph = fitted.graph()
    needed = set(graph.sources_of(signatures.servable(graph, fitted.features, plan.label_columns)))
    descriptions = {name: _of_history(history) for name, history in config.history.items()}
    for feature in plan.dag.prepared:
        texts = [column.name for column in feature.inputs]
        for column in feature.prepared:
            part = column.name.removeprefix(f"{feature.name}_")
            descriptions[column.name] = PreparedColumn(
                f"the {part.replace('_', ' ')} of {' and '.join(texts)}, as `Dataset.transform`"
                " gives them",
                {"kind": "tokenizer", "feature": feature.name, "of": texts, "part": part},
            )
    for table in reversed(plan.side_tables):
        join = table.join
        if join.serving == "given":
            descriptions |= {name: _of_join(join, source) for name, source in join.added.items()}
        elif needed & join.added.keys():
            needed |= {column.name for column in inputs_for(table.ours.key)}
    return {
        name: descriptions[name] for name in plan.columns if name in descriptions and name in needed
    }


def _of_join(join: Join, source: str) -> PreparedColumn:
    time = "".join(f", as of {name}" for name in join.as_of or ())
    span = f", within {join.within}" if join.within else ""
    recipe = {"kind": "join", "from": join.name, "of": source, "key": join.key, "as_of": join.as_of}
    return PreparedColumn(
        f"from {join.name}, by {', '.join(join.key)}{time}{span}",
        recipe | {"within": _as_number(join.within)},
    )


def _of_history(history: History) -> PreparedColumn:
    table = history.table.name if history.table else None
    rows = f"the last {history.last} earlier rows" if history.last else "the earlier rows"
    rows += f" of {table}" if table else ""
    spans = f", within {history.within}" if history.within else ""
    spans += f", after a delay of {history.delay}" if history.delay else ""
    if history.aggregate:
        content = (
            f"{history.aggregate} of {history.of} over" if history.of else f"{history.aggregate} of"
        )
    else:
        content = f"{history.of}, oldest first, of"
    order = f"with the same {', '.join(history.key)}, by {', '.join(history.time)}"
    recipe = {
        "kind": "history",
        "from": table,
        "of": history.of,
        "by": history.key,
        "order_by": history.time,
        "aggregate": history.aggregate,
        "last": history.last,
        "within": _as_number(history.within),
        "delay": _as_number(history.delay),
    }
    return PreparedColumn(f"{content} {rows} {order}{spans}", recipe)


def _as_number(span: float | str | None) -> float | None:
    return durations.seconds_in(span) if isinstance(span, str) else span
