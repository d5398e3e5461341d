"""The local disk. Beam would walk whole trees to match a pattern, and delete by patterns too."""

import contextlib
import errno
import heapq
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from pipeline.runtime.storage import globs
from pipeline.runtime.storage.base import FileState, IsWanted, Store


class Disk(Store):
    """Files that any path without a scheme names."""

    def stat(self, path: str) -> FileState | None:
        """Returns a file's state. The version has the ctime, as a program can set the mtime."""
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISDIR(status.st_mode):
            return None
        version = f"{status.st_mtime_ns}-{status.st_ctime_ns}"
        return FileState(path, status.st_size, status.st_mtime, version)

    def under(self, folder: str) -> Iterator[FileState]:
        paths = (
            os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names
        )
        return filter(None, map(self.stat, paths))

    def find(self, pattern: str, is_wanted: IsWanted) -> Iterator[FileState]:
        is_glob = not os.path.lexists(pattern)
        root = os.path.dirname(globs.fixed_part(pattern)) if is_glob else pattern.rstrip("/")

        def is_match(path: str, may_be_folder: bool) -> bool:
            if is_glob and not globs.matches(pattern, path, is_folder=may_be_folder):
                return False
            return is_wanted(path)

        if os.path.lexists(root):
            yield from filter(None, map(self.stat, _walk(root, is_match)))

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def read(self, path: str, offset: int, size: int) -> bytes:
        """Python would allocate all of `size`, however small the file is."""
        is_whole = not offset and size >= os.path.getsize(path)
        return super().read(path, offset, -1 if is_whole else size)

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
        with contextlib.suppress(OSError):  # Links fail across devices, and on some devices.
            os.link(source, target)
            return True
        return False

    def delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            Path(path).unlink(missing_ok=True)


def _walk(root: str, is_match: Callable[[str, bool], bool]) -> Iterator[str]:
    """Yields the files under a folder.

    Where links give several paths to one place, only the path with the fewest links is followed.
    """
    waiting, visited = [(0, root, os.path.realpath(root))], set()
    while waiting:
        links, path, real_path = heapq.heappop(waiting)
        if real_path in visited:
            continue
        if not os.path.exists(path):
            raise OSError(errno.ENOENT, "This link leads nowhere", path)
        is_folder = os.path.isdir(path)
        if not is_folder and not is_match(path, False):
            continue
        # Stores such as git-annex link all files with one content to one place.
        if is_folder or not os.path.islink(path):
            visited.add(real_path)
        if not is_folder:
            yield path
            continue
        for entry in os.scandir(path):
            is_link = entry.is_symlink()
            if is_match(entry.path, is_link or entry.is_dir()):
                target = os.path.realpath(entry) if is_link else os.path.join(real_path, entry.name)
                heapq.heappush(waiting, (links + is_link, entry.path, target))
