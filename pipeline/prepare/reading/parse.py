"""Turns cells into chunks of typed rows, each with its row index."""

import functools
from collections.abc import Collection, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline import hashing, row_index
from pipeline.context import Context
from pipeline.formats.readers.base import Cells
from pipeline.formats.sources import Source
from pipeline.hashing import Hashes
from pipeline.planning.plan import Plan
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.reading import rejects
from pipeline.prepare.reading.validate import ValidRows, validate
from pipeline.prepare.row_counts import RowCounts, chunks_and_counts
from pipeline.runtime import exactly_once as once
from pipeline.runtime import progress
from transforms import arrays


class Parse(beam.PTransform):
    """Returns the chunks, and one `RowCounts` that has passed the check for too many rejects."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    @beam.typehints.no_annotations
    def expand(self, cells: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        chunks, counts = chunks_and_counts(cells | once.FlatMap(parse, self._context))
        return chunks, counts | once.Apply(rejects.check, self._context)


def parse(cells: Cells, context: Context) -> Iterator[Chunk | RowCounts]:
    """Yields the counts of some cells, and a chunk if any of their rows are to be kept."""
    plan, source, put = context.plan, cells.source, context.scratch.put
    valid = validate(cells, plan)
    counts = rejects.set_aside(valid.rejects, source, context.staging)
    counts.read, counts.filtered, counts.warnings = cells.count, valid.filtered, valid.warnings
    progress.count_rows(read=counts.read, rejected=counts.rejected, filtered=counts.filtered)
    yield counts
    if not len(valid.values):
        return
    rows = HashedRows(valid, plan)
    number = hashing.mix(hashing.mix(np.array([source.number])) + np.uint64(valid.lines[0]))
    yield Chunk(
        number=int(number[0]) >> 1,
        values=put(valid.values.select([column.name for column in plan.inputs])),
        index=put(index_of(rows, source, plan)),
        sort_keys=put(sort_keys(rows, plan)) if plan.config.shape.gathers else None,
    )


class HashedRows:
    """Cleaned rows, which hash each choice of their columns once."""

    def __init__(self, valid: ValidRows, plan: Plan) -> None:
        self.lines = valid.lines
        self.cleaned = {name: one.cleaned(valid.values[name]) for name, one in plan.columns.items()}
        self._bytes = functools.cache(self._bytes_of)
        self._digests = functools.cache(lambda names: hashing.digests(self._bytes(names)))

    def digests(self, names: Collection[str]) -> tuple[Hashes, Hashes]:
        """Returns the two halves of a hash of some columns."""
        return self._digests(frozenset(names))

    def sizes(self, names: Collection[str]) -> np.ndarray:
        """Returns the bytes of those columns in each row."""
        return arrays.lengths_of(self._bytes(frozenset(names)))

    def _bytes_of(self, names: frozenset[str]) -> pa.BinaryArray:
        return hashing.row_bytes({name: self.cleaned[name] for name in names})


def index_of(rows: HashedRows, source: Source, plan: Plan) -> pa.Table:
    """Returns the row index of freshly parsed rows."""
    split, dedupe, count = plan.config.split, plan.config.dedupe, len(rows.lines)
    whole = plan.identity_columns
    identity = rows.digests(whole)
    key = rows.digests(dedupe if isinstance(dedupe, tuple) and dedupe else whole)
    columns: dict[str, Any] = {
        "origin": row_index.origins(source.number, rows.lines),
        "id0": identity[0],
        "id1": identity[1],
        "key0": key[0],
        "key1": key[1],
        "size": rows.sizes(whole),
        "split": pa.repeat(source.split, count),
        "rank": rows.digests(split.key or whole)[0],
    }
    if deciding := plan.split_column:
        columns |= split.place(rows.cleaned[deciding.name], deciding)
    classes = plan.label.classes_of(rows.cleaned[plan.label.column.name]) if plan.label else None
    if classes is not None:
        is_listed = arrays.is_list(classes.type)
        columns["classes"] = classes if is_listed else arrays.listed(classes, np.arange(count + 1))
    return row_index.build(count, **columns)


def sort_keys(rows: HashedRows, plan: Plan) -> pa.Table:
    """Returns a hash of each row's group as `group0` and `group1`, then `order0` and so on."""
    shape, no_key = plan.config.shape, np.zeros(len(rows.lines), np.uint64)
    group = rows.digests(shape.key_columns) if shape.key_columns else (no_key, no_key)
    order = {f"order{place}": rows.cleaned[name] for place, name in enumerate(shape.order_columns)}
    return pa.table({"group0": group[0], "group1": group[1], **order})
