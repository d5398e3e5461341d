"""Scratch files, and the light references to them that pass between the steps of a job."""

import errno
import io
import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

import pyarrow as pa

from pipeline.runtime import storage


@dataclass(frozen=True)
class Blob:
    """A stretch of a file, or else bytes that the runner carries."""

    path: str = ""
    offset: int = 0
    size: int = 0
    data: bytes | None = None

    def read(self) -> bytes:
        """Returns the bytes."""
        if self.data is not None:
            return self.data
        data = storage.read(self.path, self.offset, self.size)
        if len(data) != self.size:
            raise OSError(errno.EIO, "The file has been cut short", self.path)
        return data

    def table(self) -> pa.Table:
        """Opens what `Scratch` stored. Of a local file, only the columns that are used are read."""
        if self.data is not None or not storage.is_local(self.path):
            return pa.ipc.open_stream(self.read()).read_all()
        with pa.memory_map(self.path) as file:
            file.seek(self.offset)
            return pa.ipc.open_stream(file.read_buffer(self.size)).read_all()


@dataclass(frozen=True)
class Scratch:
    """A scratch folder.

    Attributes:
        spills: Whether the runner moves what it shuffles to disk by itself. The local one keeps it
            in memory. For the others, small files would only be slow.
    """

    folder: str
    spills: bool = False

    def put(self, table: pa.Table) -> Blob:
        """Stores a table in a file of its own."""
        return self._put_together([table])[0]

    def put_bytes(self, data: bytes) -> Blob:
        """Stores bytes in a file of their own."""
        path = self._new_path()
        storage.write(path, data)
        return Blob(path, 0, len(data))

    def send(self, tables: Iterable[pa.Table]) -> list[Blob]:
        """Returns the blobs for pieces that are about to be shuffled."""
        if self.spills:
            return [Blob(size=len(data), data=data) for data in map(serialized, tables)]
        return self._put_together(tables)

    def _put_together(self, tables: Iterable[pa.Table]) -> list[Blob]:
        offsets, path = [0], self._new_path()
        with storage.create(path) as file:
            for table in tables:
                _write(table, file)
                offsets.append(file.tell())
        return [Blob(path, start, stop - start) for start, stop in itertools.pairwise(offsets)]

    def _new_path(self) -> str:
        """A name is never used twice, so a repeated step cannot disturb its first attempt."""
        return storage.join(self.folder, os.urandom(12).hex())


def serialized(table: pa.Table) -> bytes:
    """Returns the bytes that `Blob.table` opens."""
    file = io.BytesIO()
    _write(table, file)
    return file.getvalue()


def _write(table: pa.Table, file: BinaryIO) -> None:
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
