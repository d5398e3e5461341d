"""Files on a local disk or an object store, through Beam's `FileSystems`.

Callers may assume no folders and no atomic rename. Local listing, moving and deleting bypass Beam,
which walks whole trees to match one pattern and reads the names to delete as patterns.
"""

import contextlib
import glob
import hashlib
import os
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

join = posixpath.join

_sealed: list[str] = []
_abandoned: list[BinaryIO] = []
"""Uploads that failed. The garbage collector would close them, and so publish half a file."""


@dataclass(frozen=True)
class File:
    path: str
    size: int
    modified: float


def is_local(path: str) -> bool:
    return FileSystems.get_scheme(path) is None


def exists(path: str) -> bool:
    return bool(FileSystems.exists(path))


def open_file(path: str) -> BinaryIO:
    return FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED)


def read(path: str, offset: int = 0, size: int = -1) -> bytes:
    with open_file(path) as file:
        file.seek(offset)
        return file.read(size)


@contextlib.contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Opens a file that appears at `path` only once it is whole.

    Two attempts at one step may run at once, so neither may truncate what the other has finished.
    A local file is therefore renamed into place. An object store publishes on `close`, which a
    failed attempt leaves out.
    """
    if path.startswith(tuple(_sealed)):
        raise OSError(f"The run that would write {path} has ended.")
    draft = f"{path}.{os.urandom(4).hex()}.draft" if is_local(path) else path
    file = FileSystems.create(draft, compression_type=CompressionTypes.UNCOMPRESSED)
    try:
        yield file
        if path.startswith("s3://") and not file.tell():
            # S3 refuses an upload of no parts, and Beam sends none for an empty file.
            file.raw._uploader._write_to_s3(b"")
        file.close()
    except BaseException:
        if draft == path:
            _abandoned.append(file)
        else:
            delete([draft])
            with contextlib.suppress(OSError):
                file.close()
        raise
    if draft != path:
        os.replace(draft, path)


def seal(folder: str) -> None:
    """Refuses new files under a folder, which stops the threads that outlive a failed run."""
    _sealed.append(folder + "/")


def pieces(path: str) -> Iterator[bytes]:
    with open_file(path) as file:
        yield from iter(lambda: file.read(2**24), b"")


def sha256(path: str) -> str:
    """Returns the checksum of a file's content."""
    digest = hashlib.sha256()
    for piece in pieces(path):
        digest.update(piece)
    return digest.hexdigest()


def write(path: str, data: bytes) -> None:
    with create(path) as file:
        file.write(data)


def match(pattern: str) -> list[File]:
    """Lists the files that a path or a glob names, in order. A folder names all files under it."""
    if is_local(pattern):
        paths = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
        found = [file for path in paths for file in _local_files(path)]
    else:
        found = _remote_files(pattern.rstrip("/")) or list(tree(pattern).values())
    return sorted(set(found), key=lambda file: file.path)


def tree(folder: str) -> dict[str, File]:
    """Returns every file under `folder`, by its relative path."""
    prefix = folder.rstrip("/") + "/"
    files = _local_files(prefix) if is_local(folder) else _remote_files(_literal(prefix) + "**")
    return {file.path.removeprefix(prefix): file for file in files}


def move(targets: Mapping[str, str]) -> None:
    """Moves each file to its target, replacing what is there."""
    if remote := [source for source in targets if not is_local(source)]:
        FileSystems.rename(remote, [targets[source] for source in remote])
    for source in filter(is_local, targets):
        os.makedirs(os.path.dirname(targets[source]), exist_ok=True)
        os.replace(source, targets[source])


def delete(paths: Iterable[str]) -> None:
    """Deletes those of the files that exist."""
    paths = list(paths)
    if remote := [path for path in paths if not is_local(path)]:
        FileSystems.delete(remote)
    for path in filter(is_local, paths):
        Path(path).unlink(missing_ok=True)


def delete_tree(folder: str) -> None:
    if is_local(folder):
        shutil.rmtree(folder, ignore_errors=True)
    else:
        delete(file.path for file in tree(folder).values())


def prune(folder: str) -> None:
    """Removes a local folder if it is empty. An object store has none."""
    if is_local(folder):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def copy_tree(source: str, target: str) -> dict[str, int]:
    """Copies a folder, between file systems if need be. Returns the size of each file."""
    files = tree(source)
    for name, file in files.items():
        with open_file(file.path) as reader, create(join(target, name)) as writer:
            shutil.copyfileobj(reader, writer)
    return {name: file.size for name, file in files.items()}


def _literal(path: str) -> str:
    return re.sub(r"([*?[])", r"[\1]", path)


def _remote_files(pattern: str) -> list[File]:
    return [
        File(found.path, found.size_in_bytes, found.last_updated_in_seconds)
        for found in FileSystems.match([pattern])[0].metadata_list
        if not found.path.endswith("/")
    ]


def _local_files(root: str) -> list[File]:
    below = (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)
    files = []
    for path in below if os.path.isdir(root) else [root]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            status = os.stat(path)
            files.append(File(path, status.st_size, status.st_mtime))
    return files
