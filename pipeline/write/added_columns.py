"""Describes the columns that come from side tables, earlier rows and tokenizers."""

from collections.abc import Iterator

from pipeline.config.history import History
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
    for number, join in enumerate(plan.config.join):
        if counts.unmatched[number] and join.unmatched == "missing":
            yield Finding(
                "unmatched_rows",
                f"{counts.unmatched[number]:,} of {counts.read - counts.filtered:,} rows have no"
                f" match in {join.name}, so its columns are missing in them. `unmatched: reject`"
                " lists such rows.",
                columns=tuple(join.key),
                counts={"rows": counts.unmatched[number]},
            )


def prepared_columns(fitted: Fitted, context: GraphContext) -> dict[str, str]:
    """Returns a description of each prepared column, by name.

    A prepared column is one that a served model needs but cannot compute, and that the input's
    files do not have.
    """
    plan, config = context.plan, context.plan.config
    if not (config.join or config.history or plan.dag.prepared):
        return {}
    graph = fitted.graph()
    needed = set(graph.sources_of(signatures.servable(graph, fitted.features, plan.label_columns)))
    descriptions = {name: _described(history) for name, history in config.history.items()}
    for feature in plan.dag.prepared:
        texts = " and ".join(column.name for column in feature.inputs)
        for column in feature.prepared:
            content = column.name.removeprefix(f"{feature.name}_").replace("_", " ")
            descriptions[column.name] = (
                f"the {content} of {texts}, as `Dataset.transform` gives them"
            )
    for table in reversed(plan.side_tables):
        join = table.join
        if join.serving == "given":
            time = "".join(f", as of {name}" for name in join.as_of or ())
            descriptions |= dict.fromkeys(
                join.added, f"from {join.name}, by {', '.join(join.key)}{time}"
            )
        elif needed & join.added.keys():
            needed |= {column.name for column in inputs_for(table.ours.key)}
    return {
        name: descriptions[name] for name in plan.columns if name in descriptions and name in needed
    }


def _described(history: History) -> str:
    rows = f"the last {history.last} earlier rows" if history.last else "the earlier rows"
    span = f", within {history.within}" if history.within else ""
    if history.aggregate:
        content = (
            f"{history.aggregate} of {history.of} over" if history.of else f"{history.aggregate} of"
        )
    else:
        content = f"{history.of}, oldest first, of"
    return f"{content} {rows} with the same {', '.join(history.by)}, by {history.order_by}{span}"
