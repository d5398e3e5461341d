"""Turns cells into chunks of typed rows, each with its ledger."""

from collections.abc import Iterator, Sequence

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays
from pipeline.config.split import check_names
from pipeline.errors import DataError
from pipeline.parsing import raw
from pipeline.plan import Plan
from pipeline.readers.base import Cells
from pipeline.stages import hashing, rejects, tally
from pipeline.stages.chunk import LINE_BITS, Chunk
from pipeline.stages.context import Context
from pipeline.stages.sift import sift
from pipeline.stages.tally import Tallied, Tally
from transforms.ops.vocabulary import Classes


class Parse(beam.PTransform):
    """Returns the chunks, and one `Tally` that has passed the check for too many rejects."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    @beam.typehints.no_annotations
    def expand(self, cells: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        outputs = cells | beam.FlatMap(parse, self._context).with_outputs("tally", main="chunks")
        total = outputs.tally | beam.CombineGlobally(Tally.merge)
        return outputs.chunks, total | beam.Map(rejects.check, self._context)


def parse(cells: Cells, context: Context) -> Iterator[Chunk | Tallied]:
    plan, source = context.plan, cells.source
    sifted = sift(cells, plan)
    first = sifted.rejects["line"][0].as_py() if len(sifted.rejects) else 0
    name = f"{source.number:05}-{first:09}"
    counts = rejects.set_aside(sifted.rejects, source, name, context)
    counts.rows.update(read=cells.count, filtered=sifted.filtered)
    counts.warnings = sifted.warnings
    for fate, count in counts.rows.items():
        tally.count(fate, count)
    yield beam.pvalue.TaggedOutput("tally", counts)
    if len(sifted.values):
        rows = sifted.lines + (source.number % 2**23 << LINE_BITS)
        number = hashing.mix(hashing.mix(np.array([source.number])) + np.uint64(sifted.lines[0]))
        values = sifted.values.select([column.name for column in plan.inputs])
        ledger = ledger_of(sifted.values, rows, source.split, plan)
        yield Chunk(int(number[0]) >> 1, context.spool.put(values), context.spool.put(ledger))


def ledger_of(values: pa.Table, rows: arrays.Ints, given_split: str, plan: Plan) -> pa.Table:
    """Returns the columns that `Chunk` describes."""
    split, dedupe = plan.config.split, plan.config.dedupe
    cleaned = {name: raw.cleaned(values[name], column) for name, column in plan.columns.items()}
    # A row is the same row in another split, so the column that names the split is no part of it.
    own = [name for name in cleaned if split.method != "column" or name != split.column]
    whole = hashing.row_bytes({name: cleaned[name] for name in own or cleaned})
    identity = hashing.digests(whole)

    def digests(names: Sequence[str]) -> tuple[hashing.Hashes, hashing.Hashes]:
        if set(names) == set(own):
            return identity
        return hashing.digests(hashing.row_bytes({name: cleaned[name] for name in names}))

    key = digests(dedupe if isinstance(dedupe, tuple) and dedupe else own)
    ledger = {
        "position": np.arange(len(values), dtype=np.int32),
        "row": rows,
        "id0": identity[0],
        "id1": identity[1],
        "key0": key[0],
        "key1": key[1],
        "copy": np.zeros(len(values), np.int64),
        "size": arrays.lengths_of(whole),
        "split": pa.repeat(given_split, len(values)),
        "rank": digests(split.key or own)[0],
    }
    if column := plan.split_column:
        deciding = cleaned[column.name]
        if split.method == "time":
            ledger["rank"] = time_ranks(deciding)
        elif split.method == "stratified":
            ledger["stratum"] = raw.categories(deciding)
        else:
            ledger["split"] = _split_names(raw.categories(deciding), column.name, plan.train)
    if plan.label and (classes := _classes(cleaned[plan.label.column.name], plan)) is not None:
        ledger["class"] = classes
    if grouping := plan.config.grouping:
        alone = (np.zeros(len(values), np.uint64),) * 2
        ledger["group0"], ledger["group1"] = digests(grouping.by) if grouping.by else alone
        ledger |= {f"order{i}": cleaned[name] for i, name in enumerate(grouping.order_by)}
    return pa.table(ledger)


def time_ranks(times: pa.Array) -> hashing.Hashes:
    """Returns unsigned numbers in the order of the times."""
    bits = times.to_numpy().astype(np.float64).view(np.uint64)
    return np.where(bits >> np.uint64(63), ~bits, bits | np.uint64(2**63))


def _split_names(values: pa.StringArray, column: str, train: str) -> pa.StringArray:
    names = pc.utf8_lower(values)
    try:
        check_names(names.unique().to_pylist())
    except ValueError as error:
        raise DataError(f"Column {column!r} names the splits, but {error}.") from None
    return pc.if_else(pc.equal(names, train.lower()), train, names)


def _classes(labels: pa.Array, plan: Plan) -> pa.Array | None:
    """A whole number that is kept as it is may be a class. A large one is marked as none by ""."""
    assert plan.label
    if isinstance(plan.label.ops[0], Classes):
        return raw.categories(labels)
    if plan.label.column.shape:
        return None
    if plan.label.ops[0].op != "keep" or plan.label.column.type not in ("int", "bool"):
        return None
    numbers = labels.to_numpy()
    return pc.if_else((numbers >= -1) & (numbers < 100), raw.categories(labels), "")
