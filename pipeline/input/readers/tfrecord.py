"""TFRecord files of `tf.train.Example`s."""

import collections
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DataError
from pipeline.input.parsing.mixed import combined
from pipeline.input.readers.base import MAX_RECORD_BYTES, Block, Cells, Reader
from pipeline.input.sources import Source
from pipeline.records import tfrecord
from pipeline.runtime.batching import batched_by_bytes
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays
from transforms.lazy import tf


@dataclass(frozen=True)
class TfRecord(Reader):
    """A record's start is known only from the one before, so each file is cut from its start."""

    suffixes = (".tfrecord", ".tfrecords")
    typed = sparse = wraps_scalars = True

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        first = 1
        with source.open() as file:
            records = tfrecord.read(file, source.path, MAX_RECORD_BYTES)
            for batch in batched_by_bytes(records, len, size):
                yield _block(source, first, batch, put)
                first += len(batch)

    def read(self, block: Block) -> Iterator[Cells]:
        records = pa.ipc.read_record_batch(block.blob.read(), _RECORDS)[0].to_pylist()
        try:
            found = _decoded(records)
        except RuntimeError:
            found = _decoded_by_kinds(records, block.source)
        names = sorted(found)
        columns = {
            name: _unwrapped(found[names[position]])
            for name, position in self.match(block.source, names).items()
        }
        # The decoder gives bytes, so strings are what mixed kinds have been joined as.
        mixed = [name for name, one in columns.items() if arrays.items_of(one).type == pa.string()]
        lines = block.first_line + np.arange(len(records))
        yield Cells(block.source, pa.table(columns), lines, untyped=tuple(mixed))


_RECORDS = pa.schema({"record": pa.binary()})


def _block(source: Source, first: int, records: list[bytes], put: Callable[[bytes], Blob]) -> Block:
    return Block(source, first, put(pa.record_batch([records], _RECORDS).serialize().to_pybytes()))


def _decoded(records: list[bytes]) -> dict[str, pa.Array]:
    from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

    batch = ExamplesToRecordBatchDecoder().DecodeBatch(records)
    return dict(zip(batch.schema.names, batch.columns, strict=True))


def _decoded_by_kinds(records: list[bytes], source: Source) -> dict[str, pa.Array]:
    """The decoder refuses a batch in which a feature is, say, an int here and a float there."""
    from google.protobuf.message import DecodeError

    alike = collections.defaultdict(list)
    for position, record in enumerate(records):
        try:
            features = tf.train.Example.FromString(record).features.feature
        except DecodeError:
            raise DataError(f"{source.path} holds a record that is no tf.Example.") from None
        kinds = frozenset((name, one.WhichOneof("kind")) for name, one in features.items())
        alike[kinds].append(position)
    groups = [(_decoded([records[at] for at in group]), len(group)) for group in alike.values()]
    order = np.argsort(np.concatenate(list(alike.values())))
    return {
        name: combined([found.get(name, pa.nulls(count)) for found, count in groups]).take(order)
        for name in {name for found, _ in groups for name in found}
    }


def _unwrapped(lists: pa.Array) -> pa.Array:
    """An Example holds only lists. Where none has more than one value, they stand for scalars."""
    if pa.types.is_null(lists.type):
        return lists
    is_several = pc.max(pc.list_value_length(lists)).as_py() not in (None, 0, 1)
    return lists if is_several else arrays.first_items(lists)
