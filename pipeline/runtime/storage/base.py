"""What every store provides. A path always means the file of exactly that name."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import BinaryIO


@dataclass(frozen=True)
class File:
    """What a listing says of a file.

    Attributes:
        version: Changes whenever the file is written, on a store whose times are too coarse to.
        content_encoding: The compression that the store's metadata declares.
    """

    path: str
    size: int
    modified: float
    version: str = ""
    content_encoding: str | None = field(default=None, compare=False)


class Store:
    """A disk or an object store. Its failures are OSErrors that name the path."""

    def stat(self, path: str) -> File | None:
        """Returns a file, or None if there is none at the path."""
        raise NotImplementedError

    def under(self, folder: str) -> Iterable[File]:
        """Lists the files in a folder, at any depth."""
        raise NotImplementedError

    def glob(self, pattern: str) -> Iterable[File]:
        """Lists the files that match a pattern, and all those in the folders that do."""
        raise NotImplementedError

    def open(self, path: str) -> BinaryIO:
        """Opens a file for reading and seeking."""
        raise NotImplementedError

    def read(self, path: str, offset: int, size: int) -> bytes:
        """Returns up to `size` bytes, or with -1 all that are left."""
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
        """Deletes those of the files that exist."""
        raise NotImplementedError
