"""Turns cells into chunks of typed rows, each with its row index."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline import hashing, row_index
from pipeline.context import Context
from pipeline.formats import parsing
from pipeline.formats.readers.base import Cells
from pipeline.formats.sources import Source
from pipeline.output import linked_files
from pipeline.planning.inference.expectations import Expectations
from pipeline.planning.inference.misfits import Misfits
from pipeline.planning.plan import Plan
from pipeline.planning.recheck import Recheck
from pipeline.prepare.chunk import Chunk, dictionary_encoded, packed
from pipeline.prepare.reading import contradictions, files, rejects
from pipeline.prepare.reading.row_hashes import RowHashes
from pipeline.prepare.reading.validate import validate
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
        name for name, one in valid.parsed.items() if one.warnings or one.faulty.any()
    }
    progress.count_rows(read=counts.read, rejected=counts.rejected, filtered=counts.filtered)
    if expected:
        is_train = source.split in ("", plan.train)
        counts.misfits = Misfits.among(cells, valid.parsed, expected, is_train=is_train)
    if cells.linked_files:
        counts.linked_files = [context.scratch.put_bytes(linked_files.lines(cells.linked_files))]
    names = [name for name in context.kept_columns if name not in plan.config.history]
    inputs = valid.values.select([*names, *map(preparing.cut_column, plan.dag.prepared)])
    inputs, counts.converted = files.with_converted(inputs, plan)
    yield counts
    if not len(valid.values):
        return
    rows = RowHashes(valid, plan)
    yield Chunk(
        number=hashing.of_place(source.number, valid.lines[0]),
        values=put(dictionary_encoded(inputs)),
        index=put(index_of(rows, valid.lines, source, plan)),
        sort_keys=put(sort_keys(rows, valid.lines, source, plan))
        if plan.config.shape.gathers
        else None,
        events=tuple(put(events_of(one, valid.values, rows)) for one in plan.timelines),
    )


def index_of(rows: RowHashes, lines: arrays.Ints, source: Source, plan: Plan) -> pa.Table:
    """Returns the row index of freshly parsed rows."""
    config, count, whole = plan.config, len(rows), plan.identity_columns
    split, dedupe, joined = config.split, config.dedupe, config.joined_columns
    # What raw values round away costs a second parse, so it is hashed only where it can matter.
    is_compared = dedupe or config.shape.gathers or plan.may_overlap
    identity = rows.of_exact(whole) if is_compared else rows.of_raw(whole)
    if not dedupe:
        key = rows.of_raw(whole)  # Copies are numbered as the records that they become.
    else:
        key = rows.of_exact(dedupe) if isinstance(dedupe, tuple) else identity
    columns: dict[str, Any] = {
        "origin": row_index.origins(source.number, lines),
        "id0": identity[0],
        "id1": identity[1],
        "key0": key[0],
        "key1": key[1],
        "size": rows.sizes(whole) + (rows.sizes(joined) if joined else 0),
        "split": pa.repeat(source.split, count),
        "rank": rows.of_key(plan.key_types),
    }
    if deciding := plan.split_column:
        values = rows.cleaned[deciding.name]
        if split.is_chronological:
            values = parsing.exact_numbers(values, rows.remainder(deciding.name), deciding.type)
        columns |= split.place(values, deciding)
    index = row_index.build(count, **columns)
    for label in plan.labels:
        classes = label.classes_of(rows.cleaned[label.column.name])
        if classes is not None:
            if not arrays.is_list(classes.type):
                classes = arrays.listed(classes, np.arange(count + 1))
            index = row_index.with_classes(index, label.name, classes)
    return index


def sort_keys(rows: RowHashes, lines: arrays.Ints, source: Source, plan: Plan) -> pa.Table:
    """Returns what places rows in their records.

    That is a hash of the key as `group0` and `group1`, and then `order0` and so on. For messages,
    there are also the `file` and the `key` itself.
    """
    shape, no_key = plan.config.shape, np.zeros(len(rows), np.uint64)
    group = rows.of_exact(shape.key_columns) if shape.key_columns else (no_key, no_key)
    order = [(rows.cleaned[name], rows.remainder(name)) for name in shape.order_columns]
    ordered_by = [values for pair in order for values in pair if values is not None]
    paths = [file.path for file in source.with_followers]
    columns = {
        "group0": group[0],
        "group1": group[1],
        **{f"order{place}": values for place, values in enumerate(ordered_by)},
        "file": pa.DictionaryArray.from_arrays(row_index.file_of(lines), paths),
    }
    if shape.key_columns:
        columns["key"] = packed(pa.table({name: rows.cleaned[name] for name in shape.key_columns}))
    return pa.table(columns)
