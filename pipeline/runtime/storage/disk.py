"""The local disk. Beam would walk whole trees to match a pattern, and delete by patterns too."""

import contextlib
import glob
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from pipeline.runtime.storage.base import File, Store


class Disk(Store):
    """Files that any path without a scheme names."""

    def stat(self, path: str) -> File | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return None if stat.S_ISDIR(status.st_mode) else File(path, status.st_size, status.st_mtime)

    def under(self, folder: str) -> Iterator[File]:
        paths = (os.path.join(at, name) for at, _, names in os.walk(folder) for name in names)
        return filter(None, map(self.stat, paths))

    def glob(self, pattern: str) -> Iterator[File]:
        for path in glob.glob(pattern, recursive=True):
            file = self.stat(path)
            yield from [file] if file else self.under(path)

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    @contextlib.contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        """Two attempts at one step may run at once, so each writes a draft and renames it."""
        draft = f"{path}.{os.urandom(4).hex()}.draft"
        os.makedirs(os.path.dirname(draft) or ".", exist_ok=True)
        try:
            with open(draft, "wb") as file:
                yield file
            os.replace(draft, path)
        except OSError as error:
            if error.errno and not error.filename:  # A write to a full disk names no file.
                raise OSError(error.errno, error.strerror, path) from error
            raise
        finally:
            self.delete([draft])

    def move(self, targets: Mapping[str, str]) -> None:
        for source, target in targets.items():
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(source, target)

    def copy(self, source: str, target: str) -> bool:
        """No file of ours is ever changed in place, so a hard link will do."""
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with contextlib.suppress(OSError):  # It is on another device, or this one has no links.
            os.link(source, target)
            return True
        return False

    def delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            Path(path).unlink(missing_ok=True)
