"""Files on a local disk or an object store. Callers cannot count on folders or atomic renames."""

import contextlib
import hashlib
import os
import posixpath
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

from apache_beam.io.filesystem import FileSystem
from apache_beam.io.filesystems import FileSystems

from pipeline.runtime.storage import archives, disk, gcs, objects, s3
from pipeline.runtime.storage.base import FileState, IsWanted, Store

join = posixpath.join

_STORES: dict[str | None, Store] = {None: disk.Disk(), "gs": gcs.Gcs(), "s3": s3.S3()}
_PIECE_BYTES = 2**20
_MAX_SINGLE_STATS = 20

_sealed: list[str] = []


def is_local(path: str) -> bool:
    """Whether a path is on this machine's disk."""
    return FileSystems.get_scheme(path) is None


def knows_scheme(path: str) -> bool:
    """Whether Beam has a file system for a path such as `gs://bucket/name`."""
    schemes = {system.scheme() for system in FileSystem.get_all_subclasses()}
    return FileSystems.get_scheme(path) in schemes - {None}


def is_in_archive(path: str) -> bool:
    """Whether a path names a member of a zip archive."""
    return isinstance(_store(path), archives.Archive)


def keeps_deleted_files(path: str) -> bool:
    """Whether a path's store is known to keep, and bill, what is deleted."""
    return _store(path).keeps_deleted_files(path)


def stat(path: str) -> FileState | None:
    """Returns a file's size and time, or None if there is no such file."""
    return _store(path).stat(path)


def stat_all(paths: Collection[str]) -> dict[str, FileState]:
    """Returns the state of each file that exists, by its path.

    For many files on an object store, listing their folders replaces a request for each file.
    """
    listed = (
        [path for path in paths if not is_local(path)] if len(paths) > _MAX_SINGLE_STATS else []
    )
    files = [stat(path) for path in set(paths).difference(listed)]
    for folder in set(map(posixpath.dirname, listed)):
        files += tree(folder).values()
    return {file.path: file for file in files if file}


def exists(path: str) -> bool:
    """Whether there is a file at a path. A folder does not count as a file."""
    return stat(path) is not None


def match(pattern: str, is_wanted: IsWanted = lambda _: True) -> list[FileState]:
    """Lists the files that a path or a glob names, in order. A folder names all files under it."""
    file = stat(pattern)
    files = [file] if file else _store(pattern).find(pattern, is_wanted)
    return sorted(files, key=lambda file: file.path)


def members(file: FileState) -> list[FileState]:
    """Lists the files in a zip archive, and in the archives within that, in order.

    Any other file is its own only member.
    """
    if not file.path.lower().endswith(".zip") or _depth_of(_store(file.path)) == archives.MAX_DEPTH:
        return [file]
    files = [inner for member in match(file.path + "/") for inner in members(member)]
    archives.check_total(sum(member.size for member in files), file.path)
    return files


def tree(folder: str) -> dict[str, FileState]:
    """Returns every file under `folder`, by its relative path."""
    prefix = folder.rstrip("/") + "/"
    return {file.path.removeprefix(prefix): file for file in _store(folder).under(prefix)}


def open_file(path: str) -> BinaryIO:
    """Opens a file's stored bytes for reading and seeking."""
    return _store(path).open(path)


def read(path: str, offset: int = 0, size: int = -1) -> bytes:
    """Returns a whole file, or up to `size` bytes of it."""
    return _store(path).read(path, offset, size)


def pieces(path: str) -> Iterator[bytes]:
    """Yields a file of any size, a megabyte at a time."""
    with open_file(path) as file:
        yield from iter(lambda: file.read(_PIECE_BYTES), b"")


def checksum(path: str, algorithm: Callable[[], Any] = hashlib.sha256) -> str:
    """Returns the checksum of a file's content, by default the SHA-256 that a manifest lists."""
    digest = algorithm()
    for piece in pieces(path):
        digest.update(piece)
    return digest.hexdigest()


def create(path: str) -> AbstractContextManager[BinaryIO]:
    """Opens a file that appears at `path` only once it is whole."""
    if path.startswith(tuple(_sealed)):
        raise OSError(f"The run that would write {path} has ended.")
    return _store(path).create(path)


def seal(folder: str) -> None:
    """Refuses new files under a folder, which stops the threads that outlive a failed run."""
    _sealed.append(folder + "/")


def write(path: str, data: bytes) -> None:
    """Writes a whole file."""
    with create(path) as file:
        file.write(data)


def move(targets: Mapping[str, str]) -> None:
    """Moves files of one store to their targets, replacing what is there."""
    if targets:
        _store(next(iter(targets))).move(targets)


def delete(paths: Iterable[str]) -> None:
    """Deletes files, which must all be on one store. A missing file is skipped."""
    paths = list(paths)
    if paths:
        _store(paths[0]).delete(paths)


def delete_tree(folder: str) -> None:
    """Deletes a folder with all that is in it."""
    if is_local(folder):
        shutil.rmtree(folder, ignore_errors=True)
    else:
        delete(file.path for file in tree(folder).values())


def prune(folder: str) -> None:
    """Removes a local folder if it is empty. An object store has no folders."""
    if is_local(folder):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def copy_tree(source: str, target: str) -> None:
    """Copies a folder, between stores if need be."""
    for name, file in tree(source).items():
        _copy_bytes(file.path, join(target, name))


def share(source: str, target: str) -> None:
    """Copies a file that will never be changed to a new path, as cheaply as its store allows."""
    store = _store(source)
    if store is not _store(target) or not store.copy(source, target):
        _copy_bytes(source, target)


def _copy_bytes(source: str, target: str) -> None:
    with create(target) as copy:
        for piece in pieces(source):
            copy.write(piece)


def _store(path: str) -> Store:
    store = _STORES.get(FileSystems.get_scheme(path)) or objects.ObjectStore()
    for ending in re.finditer(r"(?i)\.zip(?=/)", path):
        if _depth_of(store) < archives.MAX_DEPTH and (archive := store.stat(path[: ending.end()])):
            store = archives.archive_at(archive, store)
    return store


def _depth_of(store: Store) -> int:
    return store.depth if isinstance(store, archives.Archive) else 0
