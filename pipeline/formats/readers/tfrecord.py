"""TFRecord files of `tf.train.Example`s."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DataError
from pipeline.formats.encodings import tfrecord
from pipeline.formats.readers.base import MAX_RECORD_BYTES, Block, Cells, Reader
from pipeline.formats.sources import Source
from pipeline.runtime.scratch import Blob
from transforms import arrays


@dataclass(frozen=True)
class TfRecord(Reader):
    """A record's start is known only from the one before, so each file is cut from its start."""

    suffixes = (".tfrecord", ".tfrecords")
    typed = sparse = True

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        first, held = 1, 0
        records: list[bytes] = []
        with source.open() as file:
            for record in tfrecord.read(file, source.path, MAX_RECORD_BYTES):
                records.append(record)
                held += len(record)
                if held >= size:
                    yield _block(source, first, records, put)
                    first, held, records = first + len(records), 0, []
        if records:
            yield _block(source, first, records, put)

    def read(self, block: Block) -> Iterator[Cells]:
        from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

        records = pa.ipc.read_record_batch(block.blob.read(), _RECORDS)[0].to_pylist()
        try:
            batch = ExamplesToRecordBatchDecoder().DecodeBatch(records)
        except RuntimeError as error:
            raise DataError(
                f"{block.source.path} does not hold uniform tf.Examples: {error}"
            ) from None
        found = dict(zip(batch.schema.names, batch.columns, strict=True))
        absent = pa.nulls(len(records))
        columns = {
            name: _unwrapped(found.get(name, absent)) for name in self.columns or sorted(found)
        }
        yield Cells(block.source, pa.table(columns), block.first_line + np.arange(len(records)))


_RECORDS = pa.schema({"record": pa.binary()})


def _block(source: Source, first: int, records: list[bytes], put: Callable[[bytes], Blob]) -> Block:
    return Block(source, first, put(pa.record_batch([records], _RECORDS).serialize().to_pybytes()))


def _unwrapped(lists: pa.Array) -> pa.Array:
    """An Example holds only lists. Where none has more than one value, they stand for scalars."""
    if pa.types.is_null(lists.type):
        return lists
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    if lengths.max() > 1:
        return lists
    return lists.flatten().take(arrays.nullified(pa.array(lengths.cumsum() - 1), lengths == 0))
