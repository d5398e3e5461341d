"""Shuffles each split, by sorting it on a seeded hash into buckets of bounded size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays, progress
from pipeline.plan import Plan
from pipeline.spool import Parcel
from pipeline.stages import hashing
from pipeline.stages.census import Census
from pipeline.stages.chunk import Chunk
from pipeline.stages.context import Context
from pipeline.stages.exchange import Exchange, for_each_part, with_parts
from pipeline.stages.nesting import OWN


@dataclass(frozen=True)
class Bucket:
    """A run of one split's records in their final order, with strings dictionary-encoded.

    Attributes:
        index: Sorts it among the split's buckets.
    """

    split: str
    index: int
    records: int
    parcel: Parcel


class Shuffle(beam.PTransform):
    """Turns chunks into buckets."""

    def __init__(self, context: Context, census: beam.PCollection) -> None:
        super().__init__()
        self._context, self._census = context, census

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        census = beam.pvalue.AsSingleton(self._census)
        return (
            chunks
            | beam.Map(scatter, self._context, census)
            | Exchange(self._context)
            | for_each_part(sort, self._context, census)
        )


def bucket_counts(census: Census, context: Context) -> dict[str, int]:
    """A split's buckets depend on its own rows alone, and so do the statistics merged from them."""
    size = context.sizes.bucket_bytes
    return {split: math.ceil(census.sizes[split] / size) or 1 for split in sorted(census.rows)}


def scatter(chunk: Chunk, context: Context, census: Census) -> pa.Table:
    """Returns the chunk's rows, with the columns renamed to numbers so that no name can clash."""
    ledger, counts = chunk.ledger.table(), bucket_counts(census, context)
    splits = pc.index_in(ledger["split"], pa.array(counts)).to_numpy()
    seed, copies = context.plan.config.seed, ledger["copy"].to_numpy()
    order = hashing.draw(ledger["id0"].to_numpy(), seed, hashing.ORDER_SALT, copies)
    sizes = np.array(list(counts.values()))
    parts = (sizes.cumsum() - sizes)[splits] + hashing.scaled(order, sizes[splits])
    by_part = np.argsort(parts, kind="stable")
    values = chunk.values.table().take(ledger["position"].take(by_part))
    values = values.rename_columns([str(index) for index in range(values.num_columns)])
    values = values.append_column("order", pa.array(order[by_part]))
    return with_parts(values.append_column("tie", ledger["id1"].take(by_part)), parts[by_part])


def sort(table: pa.Table, context: Context, census: Census) -> Iterator[Bucket]:
    counts, part = bucket_counts(census, context), table["part"][0].as_py()
    ends = np.cumsum(list(counts.values()))
    split = list(counts)[at := int(ends.searchsorted(part, side="right"))]
    order = pc.sort_indices(table, [("order", "ascending"), ("tie", "ascending")])
    names = value_names(context.plan)
    values = encoded(pa.table(table.columns[: len(names)], names)).take(order)
    yield Bucket(
        split, part - int(ends[at]) + counts[split], len(values), context.spool.put(values)
    )
    progress.advance("Shuffling", len(values), census.records.total())


def value_names(plan: Plan) -> list[str]:
    return [*(column.name for column in plan.inputs), *[OWN] * bool(plan.config.grouping)]


def encoded(table: pa.Table) -> pa.Table:
    columns = [
        arrays.flat(column.dictionary_encode() if column.type == pa.string() else column)
        for column in table.columns
    ]
    return pa.table(columns, table.column_names)
