"""Parcels: light handles on data, which are what passes between the steps of a job."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from pipeline import storage


@dataclass(frozen=True)
class Parcel:
    """A stretch of a file, or else bytes that the runner carries."""

    path: str = ""
    offset: int = 0
    size: int = 0
    data: bytes | None = None

    def read(self) -> bytes:
        return storage.read(self.path, self.offset, self.size) if self.data is None else self.data

    def table(self, columns: Sequence[str] | None = None) -> pa.Table:
        table = pa.ipc.open_stream(self.read()).read_all()
        return table if columns is None else table.select(columns)


@dataclass(frozen=True)
class Spool:
    """A scratch folder.

    Attributes:
        spills: Whether the runner moves what it shuffles to disk by itself. The local one keeps it
            in memory. For the others, small files would only be slow.
    """

    folder: str
    spills: bool = False

    def put(self, table: pa.Table) -> Parcel:
        return self.put_bytes(serialized(table))

    def put_bytes(self, data: bytes | pa.Buffer) -> Parcel:
        storage.write(path := self._new_path(), data)
        return Parcel(path, 0, len(data))

    def send(self, tables: Iterable[pa.Table]) -> list[Parcel]:
        """Returns the parcels for pieces that are about to be shuffled."""
        buffers = map(serialized, tables)
        if self.spills:
            return [Parcel(size=len(buffer), data=buffer.to_pybytes()) for buffer in buffers]
        return list(self._put_together(buffers))

    def _put_together(self, buffers: Iterable[pa.Buffer]) -> Iterator[Parcel]:
        with storage.create(path := self._new_path()) as file:
            for buffer in buffers:
                yield Parcel(path, file.tell(), len(buffer))
                file.write(buffer)

    def _new_path(self) -> str:
        """A name is never used twice, so a repeated step cannot disturb its first attempt."""
        return storage.join(self.folder, os.urandom(12).hex())


def serialized(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()
