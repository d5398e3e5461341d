"""Records of several rows. Each column of their values holds a list, with an item for each row.

Their ledger has the columns of `Chunk`'s, and `rows`: how many rows count as that record's own.
Windows overlap, so a row is the own of the first window that holds it, and these are its last.
The values carry the same count as `OWN`.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays
from pipeline.arrays import Ints
from pipeline.errors import DataError
from pipeline.parsing import raw
from pipeline.plan import Plan
from pipeline.spool import Parcel
from pipeline.stages import hashing
from pipeline.stages.chunk import LINE_BITS, Chunk
from pipeline.stages.context import Context
from pipeline.stages.exchange import Exchange, gathered, with_parts

OWN = "\0own"
MAX_PART_BYTES = 2**30


@dataclass(frozen=True)
class Runs:
    """Rows in order, with their ledger. Each run between two bounds is one group or series."""

    values: pa.Table
    ledger: pa.Table
    bounds: Ints

    @property
    def firsts(self) -> Ints:
        """For each row, the first of its run."""
        return np.repeat(self.bounds[:-1], np.diff(self.bounds))

    def check_constant(self, values: pa.Array | pa.ChunkedArray, complaint: str) -> None:
        if (differs := arrays.mask(pc.not_equal(values, values.take(self.firsts)))).any():
            row = int(differs.argmax())
            raise DataError(
                f"{self.lines(self.firsts[row], row)} are in one group, but {complaint}"
            )

    def lines(self, *rows: int) -> str:
        numbers = sorted(self.ledger["row"][row].as_py() % 2**LINE_BITS for row in rows)
        return f"The rows of line {' and line '.join(map(str, numbers))}"


class Gather(beam.PTransform):
    """Brings the rows of each group or series together, and calls `function` on their `Runs`.

    Returns the chunks and the tallies that it yields.
    """

    def __init__(
        self, context: Context, function: Callable[[Runs, Context], Iterable[Any]]
    ) -> None:
        super().__init__()
        self._context, self._function = context, function

    @beam.typehints.no_annotations
    def expand(self, chunks: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        context, function = self._context, self._function
        size = chunks | beam.Map(lambda chunk: chunk.values.size + chunk.ledger.size)
        total = beam.pvalue.AsSingleton(size | beam.CombineGlobally(sum))
        outputs = (
            chunks
            | beam.Map(scatter, context, total)
            | Exchange(context)
            | beam.FlatMapTuple(
                lambda _, parcels: function(runs_of(parcels, context.plan), context)
            ).with_outputs("tally", main="chunks")
        )
        return outputs.chunks, outputs.tally


def scatter(chunk: Chunk, context: Context, total_bytes: int) -> pa.Table:
    ledger = chunk.ledger.table()
    values = chunk.values.table().take(ledger["position"])
    names = [*map(str, range(values.num_columns)), *ledger.column_names]
    parts = hashing.scaled(
        ledger["group0"].to_numpy(), 2 + total_bytes // context.sizes.bucket_bytes
    )
    return with_parts(pa.table([*values.columns, *ledger.columns], names), parts)


def runs_of(parcels: Iterable[Parcel], plan: Plan) -> Runs:
    """Files that are split already have groups of their own, whatever their keys."""
    config = plan.config
    assert config.grouping
    parcels = list(parcels)
    if sum(parcel.size for parcel in parcels) > MAX_PART_BYTES:
        raise DataError(
            f"The rows of one group or series are over the limit of {MAX_PART_BYTES // 2**20:,}"
            " MiB. Add a column to `group.by` or `windows.series`."
        )
    apart = config.input.is_split or (config.windows and config.split.method != "time")
    keys = ["group0", "group1", *["split"] * bool(apart)]
    order = [f"order{index}" for index in range(len(config.grouping.order_by))]
    is_unordered = config.output.format == "elwc" and config.output.shuffle
    order += ["id0", "id1"] if order or is_unordered else ["row"]
    table = gathered(parcels).sort_by([(name, "ascending") for name in [*keys, *order]])
    names = [column.name for column in plan.inputs]
    runs = Runs(
        pa.table(table.columns[: len(names)], names),
        table.select(range(len(names), table.num_columns)),
        arrays.runs(*(codes(table[name]) for name in keys)),
    )
    for name in sorted(set(config.grouping.context) & set(names)):
        cleaned = hashing.row_bytes({name: raw.cleaned(runs.values[name], plan.columns[name])})
        runs.check_constant(cleaned, f"differ in {name!r}, which is listed as `context`.")
    return runs


def codes(values: pa.ChunkedArray) -> np.ndarray:
    """Returns numbers that are equal where the values are."""
    return arrays.flat(values).dictionary_encode().indices.to_numpy()


def chunks_of(
    runs: Runs, starts: Ints, stops: Ints, facts: Mapping[str, Any], context: Context
) -> Iterator[Chunk]:
    """Makes a record of the rows from each start to its stop. `facts` go into their ledger."""
    plan = context.plan
    own = np.minimum(stops - starts, np.diff(stops, prepend=0))
    totals = {
        name: _sums(runs.ledger[name].to_numpy(), starts, stops) for name in ("id0", "id1", "size")
    }
    ledger = pa.table({**facts, **totals, "rows": own, "copy": np.zeros(len(own), np.int64)})
    pieces = arrays.runs(totals["size"].cumsum() // context.sizes.block_bytes)
    for first, last in itertools.pairwise(pieces):
        some, counts = ledger[first:last], own[first:last]
        lengths = stops[first:last] - starts[first:last]
        rows, bounds = (
            runs.values.take(arrays.spans(starts[first:last], lengths)),
            arrays.bounds_of(lengths),
        )
        values = {name: arrays.listed(rows[name], bounds) for name in rows.column_names}
        if plan.label and "class" in runs.ledger.column_names:
            if plan.label.column.name in plan.config.context_columns:
                counts = np.ones_like(counts)
            classes = runs.ledger["class"].take(arrays.spans(stops[first:last] - counts, counts))
            some = some.append_column("class", arrays.listed(classes, arrays.bounds_of(counts)))
        some = some.append_column("position", pa.array(np.arange(len(some), dtype=np.int32)))
        parcel = context.spool.put(pa.table({**values, OWN: own[first:last]}))
        yield Chunk(some["id0"][0].as_py() >> 1, parcel, context.spool.put(some))


def all_rows(records: pa.Table) -> tuple[pa.Table, Ints]:
    """Returns the rows of records, and the bounds between the records."""
    lists = {name: arrays.unlisted(records[name]) for name in records.column_names[:-1]}
    return pa.table({name: one[0] for name, one in lists.items()}), next(iter(lists.values()))[1]


def own_rows(table: pa.Table) -> pa.Table:
    """Returns each row of a bucket once, whether or not its rows are grouped."""
    if OWN not in table.column_names:
        return table
    (rows, bounds), own = all_rows(table), table[OWN].to_numpy()
    return rows.take(arrays.spans(bounds[1:] - own, own))


def _sums(values: np.ndarray, starts: Ints, stops: Ints) -> np.ndarray:
    """Hashes wrap around, which leaves their differences right."""
    totals = np.cumsum(np.insert(values, 0, 0))
    return totals[stops] - totals[starts]
