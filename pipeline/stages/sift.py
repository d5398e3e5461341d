"""Parses cells, and tells the rows to keep from those to reject or filter out."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays, parsing
from pipeline.arrays import Mask
from pipeline.errors import DataError
from pipeline.parsing import raw
from pipeline.parsing.parsed import Parsed
from pipeline.plan import Plan
from pipeline.readers.base import Cells, rejects_of
from pipeline.stages import filters
from transforms.ops.keep import Keep

_Fault = tuple[str, str, Mask]
"""A column, what is wrong with it, and in which rows."""


@dataclass(frozen=True)
class Sifted:
    """The raw values of the rows to keep, and what became of the others."""

    values: pa.Table
    lines: arrays.Ints
    rejects: pa.Table
    filtered: int
    warnings: list[str]


def sift(cells: Cells, plan: Plan) -> Sifted:
    parsed = {name: _parse(cells, name, plan) for name in plan.columns}
    values = pa.table({name: one.values for name, one in parsed.items()})
    kept, rejects = np.ones(len(values), bool), [cells.rejects]

    def reject(column: str, reason: str, rows: Mask) -> None:
        if (rows := rows & kept).any():
            rejects.append(rejects_of(cells.lines[rows], reason, _texts(cells, rows), column))
            kept[rows] = False

    for name, one in parsed.items():
        for reason, rows in one.faults.items():
            reject(name, reason, rows)
    readable = int(kept.sum())
    for rule in plan.config.filters:
        kept &= filters.passes(rule, values, plan)
    filtered = readable - int(kept.sum())
    for fault in _unstorable(parsed, plan):
        reject(*fault)
    warnings = [f"Column {name!r} {text}" for name, one in parsed.items() for text in one.warnings]
    return Sifted(
        values if kept.all() else values.filter(kept),
        cells.lines[kept],
        pa.concat_tables(rejects).sort_by("line"),
        filtered,
        [*cells.warnings, *warnings],
    )


def _parse(cells: Cells, name: str, plan: Plan) -> Parsed:
    try:
        return parsing.parse(cells.table[name], plan.spellings[name])
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise DataError(
            f"{cells.source.path}: column {name!r} holds {cells.table[name].type}, which cannot be"
            f" read as {plan.columns[name].type}. {error}"
        ) from None


def _unstorable(parsed: Mapping[str, Parsed], plan: Plan) -> Iterator[_Fault]:
    def cleaned(name: str) -> pa.Array:
        return raw.cleaned(parsed[name].values, plan.columns[name])

    def has_gaps(name: str) -> Mask:
        return arrays.any_item(cleaned(name), raw.missing)

    if plan.label:
        labels = cleaned(name := plan.label.column.name)
        yield name, "is the label, and is missing", raw.missing(labels) | has_gaps(name)
        if plan.label.column.type in ("float", "float64"):
            infinite = arrays.any_item(labels, lambda items: np.isinf(items.to_numpy()))
            yield name, "is the label, and is infinite", infinite
        if classes := getattr(plan.label.ops[0], "classes", None):
            yield name, "is none of the label's `classes`", _outside(labels, classes)
    if column := plan.split_column:
        yield column.name, "decides the split, and is missing", has_gaps(column.name)
    for name in plan.config.grouping_columns:
        yield name, "places the row in its group, and is missing", has_gaps(name)
    for feature in plan.features:
        if isinstance(feature.ops[0], Keep) and feature.fill is None:
            if feature.column.type in ("int", "bool", "timestamp"):
                reason = f"is missing, and `keep` cannot store that. Give {feature.name!r} a `fill`"
                yield feature.column.name, reason, has_gaps(feature.column.name)


def _outside(labels: pa.Array, classes: Sequence[str]) -> Mask:
    known = pa.array(classes)
    return arrays.any_item(raw.categories(labels), lambda one: ~arrays.mask(pc.is_in(one, known)))


def _texts(cells: Cells, rows: Mask) -> pa.Array:
    """Returns rejected rows as the file has them, or as JSON if the format has no text."""
    if cells.records is not None:
        return cells.records[: len(rows)].filter(rows)
    return pa.array([json.dumps(row, default=str) for row in cells.table.filter(rows).to_pylist()])
