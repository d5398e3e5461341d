"""Brings together the rows of many tables that share a `part`."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline import arrays
from pipeline.spool import Parcel
from pipeline.stages.context import Context

Piece = tuple[int, Parcel]


class Exchange(beam.PTransform):
    """Turns tables with an int64 column `part` into a (part, parcels) pair for each part.

    Cutting each of n tables into n parts would make n² tiny pieces. A large job therefore takes
    several rounds, each of which cuts a table into `fan_out` pieces at most.
    """

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def expand(self, tables: beam.PCollection) -> beam.PCollection:
        context = self._context
        moduli = [context.sizes.fan_out**step for step in range(1, context.rounds)]
        for step, modulus in enumerate([*moduli, None]):
            if step:
                tables |= f"Repack {step}" >> beam.FlatMap(repack, context.sizes.block_bytes)
            tables = (
                tables
                | f"Cut {step}" >> beam.FlatMap(cut, context, modulus).with_output_types(Piece)
                | f"Group {step}" >> beam.GroupByKey()
            )
        return tables


def cut(table: pa.Table, context: Context, modulus: int | None) -> Iterable[Piece]:
    if not len(table):
        return ()
    keys = table["part"].to_numpy() % modulus if modulus else table["part"].to_numpy()
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        keys, table = keys[order], table.take(order)
    bounds = arrays.runs(keys)
    pieces = (table[start:stop] for start, stop in itertools.pairwise(bounds))
    return zip(keys[bounds[:-1]].tolist(), context.spool.send(pieces), strict=True)


def repack(group: tuple[int, Iterable[Parcel]], size: int) -> Iterator[pa.Table]:
    held: list[Parcel] = []
    held_bytes = 0
    for parcel in group[1]:
        held.append(parcel)
        if (held_bytes := held_bytes + parcel.size) >= size:
            yield gathered(held)
            held, held_bytes = [], 0
    if held:
        yield gathered(held)


def gathered(parcels: Iterable[Parcel]) -> pa.Table:
    """Returns the rows of a part, in an order that differs from run to run."""
    return pa.concat_tables([parcel.table() for parcel in parcels])


def for_each_part(function: Callable[..., Iterable[Any]], *args: Any) -> beam.PTransform:
    """Calls `function(table, *args)` on each part that an `Exchange` has brought together."""

    @beam.typehints.no_annotations
    def call(part: tuple[int, Iterable[Parcel]], *values: Any) -> Iterable[Any]:
        return function(gathered(part[1]), *values)

    return function.__name__ >> beam.FlatMap(call, *args)


def with_parts(table: pa.Table, parts: object) -> pa.Table:
    return table.append_column("part", pa.array(parts, pa.int64()))


@beam.ptransform_fn
def Spread(elements: beam.PCollection) -> beam.PCollection:
    """Spreads (key, value) pairs over the workers, which would else keep those that they made."""
    return elements | beam.GroupByKey() | beam.FlatMapTuple(lambda _, values: values)
