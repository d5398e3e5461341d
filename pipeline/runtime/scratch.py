"""Scratch files, and the light references to them that pass between the steps of a job."""

import errno
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pyarrow as pa
import xxhash

from pipeline.runtime import storage, table_files

_SUFFIX = ".blob"


@dataclass(frozen=True)
class Blob:
    """A byte range of a file, or else bytes that the runner carries.

    Attributes:
        table_bytes: The memory that the opened table takes, if the blob holds a table.
        xxh3: The checksum of the bytes, if the blob is a whole file.
    """

    path: str = ""
    offset: int = 0
    size: int = 0
    data: bytes | None = None
    table_bytes: int = 0
    xxh3: str = ""

    def read(self) -> bytes:
        """Returns the bytes."""
        if self.data is not None:
            return self.data
        data = storage.read(self.path, self.offset, self.size)
        if len(data) != self.size:
            raise OSError(errno.EIO, "The file has been cut short", self.path)
        return data

    def table(self) -> pa.Table:
        """Returns the table that `Scratch` stored in the blob."""
        return table_files.parsed(self.read())


@dataclass(frozen=True)
class Scratch:
    """A scratch folder.

    Attributes:
        spills: Whether the runner moves what it shuffles to disk by itself. The local runner keeps
            shuffled data in memory. On the other runners, small files would only be slow.
        compresses: Whether to compress tables, which pays only if their values repeat a lot.
    """

    folder: str
    spills: bool = False
    compresses: bool = False

    def put(self, table: pa.Table) -> Blob:
        """Stores a table in a file of its own."""
        pieces, table_bytes = table_files.serialized(table, compressed=self.compresses)
        return replace(self.put_bytes(*pieces), table_bytes=table_bytes)

    def put_bytes(self, *pieces: bytes) -> Blob:
        """Stores bytes in a file of their own."""
        path, checksum = self.new_path(), xxhash.xxh3_128()
        with storage.create(path) as file:
            for piece in pieces:
                file.write(piece)
                checksum.update(piece)
        return Blob(path, 0, sum(map(len, pieces)), xxh3=checksum.hexdigest())

    def send(self, tables: Iterable[pa.Table]) -> list[Blob]:
        """Returns a blob for each of some tables that are about to be shuffled."""
        if self.spills:
            return [carried(table, compressed=self.compresses) for table in tables]
        return self._put_in_one_file(tables)

    def keep_only(self, blobs: Iterable[Blob]) -> None:
        """Deletes all other blobs' files, unless the runner may go back to earlier steps."""
        if not self.spills:
            files = storage.tree(self.folder)
            present = {file.path for name, file in files.items() if name.endswith(_SUFFIX)}
            storage.delete(sorted(present - {blob.path for blob in blobs}))

    def discard(self, blob: Blob) -> None:
        """Deletes a blob's own file, unless the runner may go back to earlier steps."""
        if not self.spills:
            storage.delete([blob.path])

    def _put_in_one_file(self, tables: Iterable[pa.Table]) -> list[Blob]:
        blobs, path = [], self.new_path()
        with storage.create(path) as file:
            for table in tables:
                pieces, table_bytes = table_files.serialized(table, compressed=self.compresses)
                data = b"".join(pieces)
                blobs.append(Blob(path, file.tell(), len(data), table_bytes=table_bytes))
                file.write(data)
        return blobs

    def new_path(self) -> str:
        """Returns a path that is never used twice, so a retry cannot disturb the first attempt."""
        return storage.join(self.folder, os.urandom(12).hex() + _SUFFIX)


def carried(table: pa.Table, *, compressed: bool = False) -> Blob:
    """Returns a table as bytes for the runner to carry."""
    pieces, table_bytes = table_files.serialized(table, compressed=compressed)
    data = b"".join(pieces)
    return Blob(size=len(data), data=data, table_bytes=table_bytes)
