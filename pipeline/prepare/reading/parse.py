"""Turns cells into chunks of typed rows, each with its row index."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline import hashing, row_index
from pipeline.context import Context
from pipeline.formats.readers.base import Cells
from pipeline.formats.sources import Source
from pipeline.output import linked_files
from pipeline.planning.inference.expectations import Expectations
from pipeline.planning.inference.misfits import Misfits
from pipeline.planning.inference.sample import known_train_rows
from pipeline.planning.plan import Plan
from pipeline.planning.recheck import Recheck
from pipeline.prepare.chunk import Chunk, dictionary_encoded, packed
from pipeline.prepare.reading import contradictions, files, rejects
from pipeline.prepare.reading.row_hashes import RowHashes
from pipeline.prepare.reading.validate import ValidRows, validate
from pipeline.prepare.row_counts import RowCounts, chunks_and_counts
from pipeline.prepare.timelines import events_of
from pipeline.runtime import exactly_once as once
from pipeline.runtime import progress
from transforms import arrays, preparing
from transforms.preparing import Tokenizers


class Parse(beam.PTransform):
    """Returns the chunks, and one `RowCounts` once inference holds and rejects are few."""

    def __init__(self, context: Context, recheck: Recheck | None, tokenizers: Tokenizers) -> None:
        super().__init__()
        self._context, self._recheck, self._tokenizers = context, recheck, tokenizers

    @beam.typehints.no_annotations
    def expand(self, cells: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        context, recheck = self._context, self._recheck
        expected = recheck.expected.with_spare if recheck else None
        parsed = cells | once.FlatMap(parse, context, expected, self._tokenizers)
        chunks, counts = chunks_and_counts(parsed)
        if recheck:
            counts |= "Recheck" >> once.Apply(contradictions.check, context, recheck)
        return chunks, counts | once.Apply(rejects.check, context)


def parse(
    cells: Cells, context: Context, expected: Expectations | None, tokenizers: Tokenizers
) -> Iterator[Chunk | RowCounts]:
    """Yields the counts of some cells, and a chunk if any of their rows are to be kept."""
    plan, source, put = context.plan, cells.source, context.scratch.put
    valid = validate(cells, plan, tokenizers)
    counts = rejects.set_aside(valid.rejects, source, context.staging)
    counts.read, counts.filtered, counts.warnings = cells.count, valid.filtered, valid.warnings
    counts.unmatched = valid.unmatched
    counts.faulty_columns = {
        name for name, one in valid.parsed.items() if one.is_unreadable or one.faulty.any()
    }
    counts.zones = {name: one.zones for name, one in valid.parsed.items() if one.zones}
    progress.count_rows(read=counts.read, rejected=counts.rejected, filtered=counts.filtered)
    if expected:
        is_train = known_train_rows(plan.config, cells.table, source.split)
        counts.misfits = Misfits.among(cells, valid.parsed, expected, is_train)
    if cells.linked_files:
        counts.linked_files = [context.scratch.put_bytes(linked_files.lines(cells.linked_files))]
    names = [name for name in context.kept_columns if name not in plan.config.history]
    encoded = dictionary_encoded(valid.values)
    inputs = encoded.select([*names, *map(preparing.cut_column, plan.dag.prepared)])
    inputs, counts.converted = files.with_converted(inputs, plan)
    rows = RowHashes(valid, encoded, plan)
    if plan.config.transform_from and len(plan.unit_columns) == 1:
        counts.key_kinds = rows.kinds(*plan.unit_columns)
    yield counts
    if not len(valid.values):
        return
    yield Chunk(
        number=hashing.of_place(source.number, valid.lines[0]),
        values=put(inputs),
        index=put(index_of(valid, rows, source, plan)),
        sort_keys=put(sort_keys(valid, rows, source, plan)) if plan.config.shape.gathers else None,
        events=tuple(put(events_of(one, valid.values)) for one in plan.timelines),
    )


def index_of(valid: ValidRows, rows: RowHashes, source: Source, plan: Plan) -> pa.Table:
    """Returns the row index of freshly parsed rows."""
    config, count, whole = plan.config, len(valid.lines), plan.identity_columns
    identity = rows.identity(whole)
    key = rows.identity(config.dedupe) if isinstance(config.dedupe, tuple) else identity
    columns: dict[str, Any] = {
        "origin": row_index.origins(source.number, valid.lines),
        "id0": identity[0],
        "id1": identity[1],
        "key0": key[0],
        "key1": key[1],
        "content": identity[0] - rows.meanings(plan.ignored_columns),
        "unit": identity[0] if plan.places_copies_apart else rows.key(plan.unit_columns),
        "size": rows.sizes([*whole, *config.joined_columns]),
        "split": pa.repeat(source.split, count),
    }
    if deciding := plan.split_column:
        columns |= config.split.place(deciding.cleaned(valid.values[deciding.name]), deciding)
    index = row_index.build(count, **columns)
    for label in plan.labels:
        classes = label.classes_of(label.column.cleaned(valid.values[label.column.name]))
        if classes is not None:
            if not arrays.is_list(classes.type):
                classes = arrays.listed(classes, np.arange(count + 1))
            index = row_index.with_classes(index, label.name, classes)
    return index


def sort_keys(valid: ValidRows, rows: RowHashes, source: Source, plan: Plan) -> pa.Table:
    """Returns what places rows in their records.

    That is a hash of the key as `group0` and `group1`, and then `order0` and so on. For messages,
    there are also the `file` and the `key` itself.
    """
    shape, ordered_by = plan.config.shape, []
    cleaned = {
        name: plan.columns[name].cleaned(valid.values[name]) for name in shape.placing_columns
    }
    for name in shape.order_columns:
        ordered_by.append(cleaned[name])
        if plan.columns[name].type.is_time:
            nanoseconds = valid.nanoseconds(name)
            ordered_by.append(np.zeros_like(valid.lines) if nanoseconds is None else nanoseconds)
    group, paths = rows.identity(shape.key_columns), [file.path for file in source.with_followers]
    columns = {
        "group0": group[0],
        "group1": group[1],
        **{f"order{place}": values for place, values in enumerate(ordered_by)},
        "file": pa.DictionaryArray.from_arrays(row_index.file_of(valid.lines), paths),
    }
    if shape.key_columns:
        columns["key"] = packed(pa.table({name: cleaned[name] for name in shape.key_columns}))
    return pa.table(columns)
