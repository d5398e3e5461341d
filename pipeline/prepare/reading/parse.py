"""Turns cells into chunks of typed rows, each with its row index."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline.config.splits.base import PAST
from pipeline.input.annotations.log import AnnotationLog
from pipeline.input.readers.base import Cells
from pipeline.input.sources import Source
from pipeline.output import linked_files
from pipeline.plan.context import PrepareContext
from pipeline.plan.infer.verify.schema_check import SchemaCheck
from pipeline.plan.infer.verify.unexpected_cells import UnexpectedCells
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare import past, sampling
from pipeline.prepare.chunk import Chunk, dictionary_encoded, packed
from pipeline.prepare.key_counts import KeyCounts
from pipeline.prepare.reading import files, rejects
from pipeline.prepare.reading.row_hashes import RowHashes
from pipeline.prepare.reading.validate import ValidRows, validate
from pipeline.prepare.row_counts import RowCounts, chunks_and_counts
from pipeline.prepare.timelines import events_of
from pipeline.rows import hashing, row_index
from pipeline.runtime import checked, progress
from pipeline.runtime.scratch import Scratch
from transforms.columns import arrays
from transforms.features import preparing
from transforms.features.preparing import Tokenizers


class Parse(beam.PTransform):
    """Returns the chunks, and one `RowCounts`.

    The counts come only once the inferred schema is confirmed and the rejects are within the limit.
    """

    def __init__(
        self, context: PrepareContext, schema_check: SchemaCheck | None, tokenizers: Tokenizers
    ) -> None:
        super().__init__()
        self._context, self._schema_check, self._tokenizers = context, schema_check, tokenizers

    @beam.typehints.no_annotations
    def expand(self, cells: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        context, schema_check = self._context, self._schema_check
        parsed = cells | checked.FlatMap(parse, context, schema_check, self._tokenizers)
        chunks, counts = chunks_and_counts(parsed)
        if schema_check:
            counts |= checked.Apply(confirm_schema, schema_check, context.scratch)
        return chunks, counts | checked.Apply(rejects.check, context)


def confirm_schema(counts: RowCounts, schema_check: SchemaCheck, scratch: Scratch) -> RowCounts:
    """Replaces the unexpected cells by the record of their check, or stops the job."""
    record = schema_check.confirm(counts.unexpected, scratch)
    return dataclasses.replace(counts, unexpected=UnexpectedCells(), checks=[record])


def parse(
    cells: Cells, context: PrepareContext, schema_check: SchemaCheck | None, tokenizers: Tokenizers
) -> Iterator[Chunk | RowCounts]:
    """Yields the counts of some cells, and a chunk if any of their rows are to be kept."""
    plan, source, put = context.plan, cells.source, context.scratch.put
    valid = validate(cells, plan, tokenizers)
    rejected = rejects.under_earlier_graph(valid.rejects) if plan.reuses_graph else valid.rejects
    counts = rejects.set_aside(rejected, source, context.destination)
    counts.files += rejects.staged_boxes(cells.annotations, source, context.destination)
    counts.annotations = AnnotationLog.merge([cells.annotations])
    counts.keys = KeyCounts.of(cells, plan.spellings)
    counts.read, counts.filtered, counts.findings = cells.count, valid.filtered, valid.findings
    counts.unmatched = valid.unmatched
    counts.faulty_columns = {
        name for name, column in valid.parsed.items() if column.is_unreadable or column.has_faults
    }
    counts.zones = {name: column.zones for name, column in valid.parsed.items() if column.zones}
    counts.lists_with_gaps = set(_lists_with_gaps(valid.values, plan))
    progress.count_rows(read=counts.read, rejected=counts.rejected, filtered=counts.filtered)
    if source.split == PAST:
        counts = past.as_past(counts, cells)
    if schema_check:
        counts.unexpected = schema_check.find(cells, valid.parsed)
    if cells.linked_files:
        counts.linked_files = [context.scratch.put_bytes(linked_files.lines(cells.linked_files))]
    names = [name for name in plan.use.kept if name not in plan.histories]
    encoded = dictionary_encoded(valid.values)
    inputs = encoded.select([*names, *map(preparing.cut_column, plan.tokenized)])
    inputs, counts.converted = files.with_converted(inputs, plan)
    inputs = sampling.with_factors(inputs, valid.values, plan)
    hashes = RowHashes(valid, encoded, plan)
    if plan.finds_key_kinds:
        counts.key_kinds = hashes.kinds(*plan.unit_columns)
    yield counts
    if not len(valid.values):
        return
    yield Chunk(
        number=hashing.of_place(source.number, valid.lines[0]),
        values=put(inputs),
        index=put(index_of(valid, hashes, source, plan)),
        sort_keys=put(sort_keys(valid, hashes, source, plan)) if plan.shape.gathers else None,
        events=tuple(put(events_of(timeline, valid.values)) for timeline in plan.timelines),
    )


def index_of(valid: ValidRows, rows: RowHashes, source: Source, plan: PreparePlan) -> pa.Table:
    """Returns the row index of freshly parsed rows."""
    count, identity_columns = len(valid.lines), plan.identity_columns
    identity = rows.identity(identity_columns)
    key = rows.identity(plan.dedupe) if isinstance(plan.dedupe, tuple) else identity
    columns: dict[str, Any] = {
        "origin": row_index.origins(source.number, valid.lines),
        "id0": identity[0],
        "id1": identity[1],
        "key0": key[0],
        "key1": key[1],
        "content": identity[0] - rows.meanings(plan.ignored_columns),
        "unit": identity[0] if plan.places_copies_apart else rows.key(plan.unit_columns),
        "size": rows.sizes([*identity_columns, *plan.joined_spellings]),
        "split": pa.repeat(source.split, count),
    }
    if split_column := plan.split_column:
        split_values = split_column.cleaned(valid.values[split_column.name])
        columns |= plan.split.place(split_values, split_column)
    index = row_index.build(count, **columns)
    if plan.has_past:
        # In new data the labels' columns are optional.
        labels = [name for name in identity_columns if plan.spellings[name].optional]
        index = index.append_column(past.UNLABELLED, pa.array(identity[0] - rows.meanings(labels)))
    for label in plan.labels:
        classes = label.classes_of(label.column.cleaned(valid.values[label.column.name]))
        if classes is not None:
            if not arrays.is_list(classes.type):
                classes = arrays.listed(classes, np.arange(count + 1))
            index = row_index.with_classes(index, label.name, classes)
    return index


def sort_keys(valid: ValidRows, rows: RowHashes, source: Source, plan: PreparePlan) -> pa.Table:
    """Returns the keys that group rows into records and order them there.

    `group0` and `group1` are a hash of the group's key. `order0` and so on are the values to sort
    by. The `file` and the `key` itself are included for error messages.
    """
    shape, ordered_by = plan.shape, []
    cleaned = {
        name: plan.columns[name].cleaned(valid.values[name]) for name in shape.placing_columns
    }
    for name in shape.order_columns:
        ordered_by.append(cleaned[name])
        if plan.columns[name].type.is_time:
            nanoseconds = valid.nanoseconds(name)
            ordered_by.append(np.zeros_like(valid.lines) if nanoseconds is None else nanoseconds)
    group, paths = rows.identity(shape.key_columns), [file.path for file in source.origin_files]
    columns = {
        "group0": group[0],
        "group1": group[1],
        **{f"order{place}": values for place, values in enumerate(ordered_by)},
        "file": pa.DictionaryArray.from_arrays(row_index.file_of(valid.lines), paths),
    }
    if shape.key_columns:
        columns["key"] = packed(pa.table({name: cleaned[name] for name in shape.key_columns}))
    return pa.table(columns)


def _lists_with_gaps(values: pa.Table, plan: PreparePlan) -> Iterator[str]:
    kept = (plan.columns[name] for name in plan.use.kept)
    tokenized = {column.name for feature in plan.tokenized for column in feature.prepared}
    sources = {own.name: own for own in kept if own.is_ragged and own.name not in tokenized}
    for name, history in (pair for line in plan.timelines for pair in line.histories.items()):
        if name in sources and history.own_source:
            sources[name] = plan.columns[history.own_source]
    present = set(values.column_names)
    for name, column in sources.items():
        if column.name in present and column.has_gaps(column.cleaned(values[column.name])).any():
            yield name
