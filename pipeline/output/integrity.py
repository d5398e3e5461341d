"""Tells whether stored files still have the content that was written."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from pipeline.runtime import storage
from pipeline.runtime.storage.base import FileState


@dataclass(frozen=True)
class ExpectedFile:
    """A file's size and checksum as written, and the earliest time of any replacement."""

    size: int
    checksum: str
    replaced_from: float


def damaged(
    expected: Mapping[str, ExpectedFile],
    present: Mapping[str, FileState],
    algorithm: Callable[[], Any],
) -> list[str]:
    """Returns the paths of the files that are missing, or whose checksums differ.

    A local file can change in place, so it is always read. An object in a store can only be
    replaced, so an object that is older than its `replaced_from` need not be downloaded.
    """

    def is_damaged(path: str) -> bool:
        file, wanted = present.get(path), expected[path]
        if not file or file.size != wanted.size:
            return True
        is_suspect = storage.is_local(path) or file.modified >= wanted.replaced_from
        return is_suspect and storage.checksum(path, algorithm) != wanted.checksum

    with ThreadPoolExecutor() as threads:
        verdicts = list(threads.map(is_damaged, expected))
    return [path for path, verdict in zip(expected, verdicts, strict=True) if verdict]
