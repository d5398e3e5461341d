"""The decompressed content of files, and the checksums that identify that content."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, TypeVar

import pyarrow as pa
import xxhash

from pipeline.errors import DataError
from pipeline.runtime import storage
from pipeline.runtime.storage import archives
from pipeline.runtime.storage.base import FileState

_PIECE_BYTES = 2**20

_File = TypeVar("_File", bound=FileState)


@contextlib.contextmanager
def opened(file: FileState) -> Iterator[BinaryIO]:
    """Opens a file's content."""
    try:
        with storage.open_file(file.path) as stored:
            yield pa.CompressedInputStream(stored, file.compression) if file.compression else stored
    except (OSError, pa.ArrowInvalid, *archives.DAMAGE) as error:
        raise DataError(f"Cannot read {file.path}: {error}") from error


def checksum(file: FileState, limit: int = sys.maxsize) -> str:
    """Reads a file's content, or its first `limit` bytes, and returns the checksum."""
    [content_checksum] = checksums_of_starts(file, [limit])
    return content_checksum


def checksums_of_starts(file: FileState, sizes: Iterable[int]) -> list[str]:
    """Returns the checksum of a file's first n bytes for each n of rising `sizes`, in one pass."""
    digest, size, checksums = xxhash.xxh3_128(), 0, []
    with opened(file) as content:
        for limit in sizes:
            while size < limit and (piece := content.read(min(_PIECE_BYTES, limit - size))):
                digest.update(piece)
                size += len(piece)
            checksums.append(f"{size}:{digest.hexdigest()}")
    return checksums


def with_checksums(
    files: Sequence[_File], known: Iterable[FileState] = (), *, download: bool = False
) -> list[_File]:
    """Returns the files, with a checksum added to each file that is on a disk.

    Args:
        known: Earlier states. A file that is untouched since then is not read again.
        download: Whether to read the new files of an object store too.
    """
    earlier = {file.path: file for file in known}

    def with_checksum(file: _File) -> _File:
        before = earlier.get(file.path)
        is_untouched = before is not None and before.is_untouched(file)
        file_checksum = file.checksum or (before.checksum if before and is_untouched else "")
        if not file_checksum and (storage.is_local(file.path) or (download and not is_untouched)):
            file_checksum = checksum(file)
        return dataclasses.replace(file, checksum=file_checksum)

    with ThreadPoolExecutor() as threads:
        return list(threads.map(with_checksum, files))


def states_of(paths: Iterable[str]) -> dict[str, FileState | None]:
    """Returns the files' present states. Call it before reading them, to miss no change."""
    states: dict[str, FileState | None] = {}
    for path in sorted(paths):
        if "\0" not in path and ("://" not in path or storage.knows_scheme(path)):
            states[path] = file = storage.stat(path)
            if file and not file.checksum and storage.is_local(path):
                states[path] = dataclasses.replace(file, checksum=checksum(file))
    return states


def is_unchanged(earlier: FileState, now: FileState | None) -> bool:
    """Whether a file has its earlier content. The file is read only if it has been touched."""
    if not now or now.size != earlier.size:
        return False
    if earlier.has_content_of(now):
        return True
    return bool(earlier.checksum) and earlier.checksum == _checksum_of_touched(now)


_checksum_of_touched = functools.lru_cache(maxsize=256)(checksum)
"""Cached, because the check that a file is unchanged runs for each block of the file."""
