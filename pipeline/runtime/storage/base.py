"""What every store provides. A path always means the file of exactly that name."""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields
from typing import Any, BinaryIO

_COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}

IsWanted = Callable[[str], bool]
"""Tells by its path whether a file, or anything in a folder, is of interest."""


@dataclass(frozen=True)
class FileState:
    """A file at one moment.

    A file is identified by its content. The metadata saves the work of reading the content.

    Attributes:
        version: Changes whenever the file is written, even if its size and time stay.
        etag: An object store's own hash of the stored bytes.
        content_encoding: The compression that the store's metadata declares.
        checksum: The size and the hash of the decompressed content, if the file has been read.
    """

    path: str
    size: int = 0
    modified: float = 0
    version: str = ""
    etag: str = ""
    content_encoding: str | None = field(default=None, compare=False)
    checksum: str = field(default="", compare=False)

    @property
    def compression(self) -> str | None:
        """The file's compression codec, as Arrow names it."""
        named = _COMPRESSIONS.get(posixpath.splitext(self.path)[1].lower())
        return named or ("gzip" if self.content_encoding == "gzip" else None)

    @property
    def plain_path(self) -> str:
        """The file's path without an ending such as `.gz`."""
        stem, ending = posixpath.splitext(self.path)
        return stem if ending.lower() in _COMPRESSIONS else self.path

    @property
    def content_size(self) -> int:
        """The size of the decompressed content, or the stored size if the file is still unread."""
        return int(self.checksum.partition(":")[0]) if self.checksum else self.size

    @property
    def identity(self) -> str:
        """The best known fingerprint of the content. Equal identities mean equal contents."""
        if self.checksum:
            return self.checksum
        return f"{self.size}:{self.etag or (self.path, self.version or self.modified)}"

    @property
    def state(self) -> dict[str, Any]:
        """The fields of a `FileState`, without any that a subclass adds."""
        return {member.name: getattr(self, member.name) for member in fields(FileState)}

    def is_untouched(self, now: "FileState") -> bool:
        """Whether a later listing shows that nothing has written to the file."""
        is_same_write = (
            now.version == self.version if self.version else now.modified == self.modified
        )
        return is_same_write and (now.path, now.size) == (self.path, self.size)

    def has_content_of(self, later: "FileState") -> bool:
        """Whether two states are known to have the same content, without reading either file."""
        if self.checksum and later.checksum:
            return self.checksum == later.checksum
        return self.is_untouched(later) or (bool(self.etag) and self.etag == later.etag)


class Store:
    """A disk or an object store. Its failures are OSErrors that name the path."""

    def stat(self, path: str) -> FileState | None:
        """Returns a file's state, or None if there is no file at the path."""
        raise NotImplementedError

    def under(self, folder: str) -> Iterable[FileState]:
        """Lists the files in a folder of our own, at any depth. Other runs may be deleting them."""
        raise NotImplementedError

    def find(self, pattern: str, is_wanted: IsWanted) -> Iterable[FileState]:
        """Lists the user's files in a folder or matching a glob.

        Raises an error instead of returning a list that might be incomplete.
        """
        raise NotImplementedError

    def open(self, path: str) -> BinaryIO:
        """Opens a file for reading and seeking."""
        raise NotImplementedError

    def read(self, path: str, offset: int, size: int) -> bytes:
        """Returns up to `size` bytes from `offset` on. A size of -1 reads to the end."""
        with self.open(path) as file:
            file.seek(offset)
            return file.read(size)

    def create(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Opens a file that appears at `path` only once it is whole."""
        raise NotImplementedError

    def move(self, targets: Mapping[str, str]) -> None:
        """Moves each file to its target, replacing what is there."""
        raise NotImplementedError

    def copy(self, source: str, target: str) -> bool:
        """Copies a file without moving its bytes through this process. Returns whether it could."""
        raise NotImplementedError

    def delete(self, paths: Sequence[str]) -> None:
        """Deletes files. A missing file is skipped."""
        raise NotImplementedError

    def keeps_deleted_files(self, path: str) -> bool:
        """Whether the store is known to keep, and bill, what is deleted under a path."""
        return False
