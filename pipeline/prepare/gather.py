"""Brings the rows of each group or series together, and makes records of them."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.shapes.runs import Runs, Spans, key_of, order_in
from pipeline.config.splits.base import PAST
from pipeline.errors import DataError
from pipeline.messages.findings import Finding
from pipeline.plan.context import PrepareContext
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare.by_key import ByKey, KeyedRows
from pipeline.prepare.chunk import Chunk, packed, unpacked
from pipeline.prepare.reading import value_hashes
from pipeline.prepare.row_counts import RowCounts, chunks_and_counts
from pipeline.prepare.series import stepping
from pipeline.prepare.splitting.boundaries import Boundaries
from pipeline.rows import row_index
from pipeline.runtime import checked
from pipeline.runtime.exchange import gathered
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays
from transforms.columns.arrays import Ints
from transforms.columns.spelling import Column
from transforms.sql.evaluating import table_with_derived

MAX_PART_BYTES = 2**30


class Gather(beam.PTransform):
    """Returns chunks of records, and the `RowCounts` of the rows that are in no record.

    Args:
        boundaries: The splits' `Boundaries`, or a PCollection of them, if there are any.
    """

    def __init__(self, context: PrepareContext, boundaries: Any) -> None:
        super().__init__()
        self._context, self._boundaries = context, boundaries

    @beam.typehints.no_annotations
    def expand(self, chunks: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        context = self._context
        parts = chunks | checked.Map(_size) | checked.Combine(sum) | checked.Apply(_parts, context)
        return chunks_and_counts(
            chunks | ByKey(context, parts, scatter, make_records, args=(context, self._boundaries))
        )


def scatter(chunk: Chunk, context: PrepareContext, _: Boundaries | None) -> KeyedRows:
    """Returns a chunk's rows, keyed by their group or series."""
    assert chunk.sort_keys
    index = chunk.read_index()
    values, keys = (
        blob.table().take(index["position"]) for blob in (chunk.values, chunk.sort_keys)
    )
    values = pa.table(list(map(arrays.plain, values.columns)), values.column_names)
    table = pa.table({"values": packed(values), "index": packed(index), "keys": packed(keys)})
    return table, keys["group0"].to_numpy()


def make_records(
    blobs: Iterable[Blob], context: PrepareContext, boundaries: Boundaries | None
) -> Iterator[Chunk | RowCounts]:
    """Yields the records of one part's rows, in chunks of bounded size."""
    runs = runs_of(blobs, context.plan)
    for result in stepping.on_steps(runs, context, boundaries) if context.plan.steps else [runs]:
        yield from _records_of(result, context) if isinstance(result, Runs) else [result]


def _records_of(runs: Runs, context: PrepareContext) -> Iterator[Chunk | RowCounts]:
    spans = context.plan.shape.spans(runs, context.plan.split)
    is_held, is_read = np.zeros(len(runs.index), bool), runs.index["rows"].to_numpy() > 0
    is_held[arrays.spans(spans.stops - spans.own_rows, spans.own_rows)] = True
    is_left_out = is_read & ~is_held
    if context.plan.shape.fills:
        yield RowCounts(filled=int((is_held & ~is_read).sum()))
    is_past = runs.is_past if spans.is_past is None else spans.is_past
    yield RowCounts(past=int((is_left_out & is_past).sum()))
    if filtered := int((is_left_out & ~is_past).sum()):
        yield RowCounts(filtered=filtered, findings=[Finding("rows_in_no_record", spans.warning)])
    index = _index_of(runs, spans, context.plan)
    chunk_bounds = arrays.runs(index["size"].to_numpy().cumsum() // context.sizes.block_bytes)
    for start, stop in itertools.pairwise(chunk_bounds):
        starts, lengths = spans.starts[start:stop], (spans.stops - spans.starts)[start:stop]
        rows, bounds = runs.values.take(arrays.spans(starts, lengths)), arrays.bounds_of(lengths)
        values = pa.table({name: arrays.listed(rows[name], bounds) for name in rows.column_names})
        chunk_index = row_index.replaced(index[start:stop], "position", np.arange(stop - start))
        number = chunk_index["id0"][0].as_py() >> 1
        yield Chunk(number, context.scratch.put(values), context.scratch.put(chunk_index))


def runs_of(blobs: Iterable[Blob], plan: PreparePlan) -> Runs:
    """Sorts the rows of one part into runs, one run for each group or series.

    If the input files are split already, each split has groups of its own. The past of a series
    belongs to it in any case.
    """
    shape = plan.shape
    table = gathered(_within_limit(blobs))
    values, index, keys = (unpacked(table[name]) for name in ("values", "index", "keys"))

    run_keys = {name: keys[name] for name in ("group0", "group1")}
    has_past = pc.any(pc.equal(index["split"], PAST)).as_py()
    if not has_past and (plan.input.is_split or not shape.spans_splits(plan.split)):
        divided_splits = pa.array(plan.split.names if shape.is_split_whole else [], pa.string())
        run_keys["split"] = pc.if_else(pc.is_in(index["split"], divided_splits), "", index["split"])
    order = order_in(keys)
    ties = ("id0", "id1") if order or plan.shuffles_groups else ("origin",)
    sort_table = pa.table({**run_keys, **order, **{name: index[name] for name in ties}})
    ordered = pc.sort_indices(sort_table, [(name, "ascending") for name in sort_table.column_names])

    bounds = arrays.runs(*(arrays.codes(key.take(ordered)) for key in run_keys.values()))
    runs = Runs(values.take(ordered), index.take(ordered), keys.take(ordered), bounds)
    for name in sorted({*shape.context_columns} - {*shape.key_columns}):
        column = plan.columns[name]
        if all(source.name in values.column_names for source in column.inputs):
            context_values = table_with_derived(runs.values, [column])[name]
            cleaned = column.cleaned(context_values)
            hashes = value_hashes.of_values(cleaned, column.type, Column()).exact
            runs.check_constant(
                pa.array(hashes), f"differ in {name!r}, which is listed as `context`."
            )
    return runs


def _size(chunk: Chunk) -> int:
    return int(pc.sum(chunk.read_index()["size"]).as_py()) + chunk.index.table_bytes


def _parts(total_bytes: int, context: PrepareContext) -> int:
    return 2 + total_bytes // context.sizes.bucket_bytes


def _within_limit(blobs: Iterable[Blob]) -> Iterator[Blob]:
    """Yields the blobs of a part, and raises once they exceed `MAX_PART_BYTES`.

    The check runs as the blobs arrive, since a runner that carries their contents would load them
    all.
    """
    total_bytes = 0
    for blob in blobs:
        total_bytes += blob.table_bytes
        if total_bytes > MAX_PART_BYTES:
            keys = unpacked(blob.table()["keys"])
            commonest = pc.index(keys["group0"], pc.mode(keys["group0"])[0]["mode"]).as_py()
            raise DataError(
                f"The rows of one group or series{key_of(keys, commonest)} are over the limit of"
                f" {MAX_PART_BYTES // 2**20:,} MiB. Some are in {keys['file'][commonest].as_py()}."
                " Add a column to `group.by` or `windows.series`."
            )
        yield blob


def _index_of(runs: Runs, spans: Spans, plan: PreparePlan) -> pa.Table:
    """Returns a row index with one row for each record.

    A record's hashes and size are the sums over its rows. Its classes come only from the rows that
    no earlier record holds.
    """
    sums = {
        name: _sums(runs.index[name].to_numpy(), spans.starts, spans.stops)
        for name in ("id0", "id1", "content", "size")
    }
    columns = {**spans.index, **sums, "unit": runs.index["unit"].take(spans.starts)}
    rows = _sums(runs.index["rows"].to_numpy(), spans.stops - spans.own_rows, spans.stops)
    index = row_index.build(len(spans.own_rows), **columns, rows=rows)
    context = plan.shape.context_columns
    once_per_record = {label.name for label in plan.labels if label.column.name in context}
    for label, classes in row_index.classes_in(runs.index).items():
        labelled_rows = np.ones_like(spans.own_rows) if label in once_per_record else spans.own_rows
        names, bounds = arrays.unlisted(
            classes.take(arrays.spans(spans.stops - labelled_rows, labelled_rows))
        )
        record_classes = arrays.listed(names, bounds[arrays.bounds_of(labelled_rows)])
        index = row_index.with_classes(index, label, record_classes)
    return index


def _sums(values: np.ndarray, starts: Ints, stops: Ints) -> np.ndarray:
    """Returns the sum of the values from each start to its stop.

    A running total of hashes wraps around, but the difference of two totals is still right.
    """
    totals = np.cumsum(np.insert(values, 0, 0))
    return totals[stops] - totals[starts]
