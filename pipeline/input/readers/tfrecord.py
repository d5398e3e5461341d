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
    """Each file is cut from its start, since a record can only be found from the one before it."""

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
            features = _decoded(records)
        except RuntimeError:
            features = _decoded_by_kinds(records, block.source)
        names = sorted(features)
        columns = {
            name: _unwrapped(features[names[position]])
            for name, position in self.match(block.source, names).items()
        }
        # The decoder gives bytes, so a column of strings is one whose mixed kinds became text.
        mixed = [
            name for name, column in columns.items() if arrays.items_of(column).type == pa.string()
        ]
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
    """Decodes records in groups whose features have the same kinds, and restores their order.

    The decoder refuses a batch in which a feature is an int in one record and a float in another.
    """
    from google.protobuf.message import DecodeError

    positions_by_kinds = collections.defaultdict(list)
    for position, record in enumerate(records):
        try:
            features = tf.train.Example.FromString(record).features.feature
        except DecodeError:
            raise DataError(f"{source.path} holds a record that is no tf.Example.") from None
        kinds = frozenset((name, feature.WhichOneof("kind")) for name, feature in features.items())
        positions_by_kinds[kinds].append(position)
    groups = [
        (_decoded([records[position] for position in group]), len(group))
        for group in positions_by_kinds.values()
    ]
    order = np.argsort(np.concatenate(list(positions_by_kinds.values())))
    return {
        name: combined([columns.get(name, pa.nulls(count)) for columns, count in groups]).take(
            order
        )
        for name in {name for columns, _ in groups for name in columns}
    }


def _unwrapped(lists: pa.Array) -> pa.Array:
    """Returns scalars if no list has more than one value, since an Example holds only lists."""
    if pa.types.is_null(lists.type):
        return lists
    is_several = pc.max(pc.list_value_length(lists)).as_py() not in (None, 0, 1)
    return lists if is_several else arrays.first_items(lists)
