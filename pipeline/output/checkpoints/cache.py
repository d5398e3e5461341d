"""The folder of `--cache`: checkpoints by fingerprint, each with copies of its files.

An entry has a folder that no other writer uses, and its checkpoint is written last. So runs can
share a cache without a lock.
"""

import contextlib
import errno
import os
import posixpath
import time
from collections.abc import Iterator
from dataclasses import dataclass

import rich.filesize

from pipeline.messages.findings import Finding
from pipeline.output.checkpoints.checkpoint import Checkpoint
from pipeline.output.publish.workspace import ABANDONED_AFTER_SECONDS
from pipeline.runtime import storage

_ENTRIES = "_recordmill"
"""The listing of an input passes over this name, so the cache may be among the input's files."""

_CHECKPOINT = "checkpoint"
_NOTE = b"Recordmill's cache. Any folder in here, or all of it, may be deleted at any time.\n"


@dataclass(frozen=True)
class Cache:
    """A cache on a disk or an object store."""

    folder: str

    def open(self) -> None:
        """Checks early that the cache is writable. A full or deleted cache is not an error."""
        try:
            storage.write(storage.join(self.folder, _ENTRIES, "README"), _NOTE)
        except OSError as error:
            is_deleted = error.errno == errno.ENOENT and storage.is_local(self.folder)
            if not (is_deleted or error.errno in (errno.ENOSPC, errno.EDQUOT)):
                raise

    def put(self, checkpoint: Checkpoint) -> list[Finding]:
        """Adds an entry. If that fails it returns a note, since a job can do without a cache."""
        entry = storage.join(self._folder_of(checkpoint.fingerprint), os.urandom(6).hex())
        try:
            checkpoint.copied_into(entry).write(storage.join(entry, _CHECKPOINT))
        except OSError as error:
            with contextlib.suppress(OSError):
                storage.delete_tree(entry)
            message = f"The rows were not added to the cache {self.folder}: {error.strerror}."
            return [Finding("cache_unavailable", message)]
        return []

    def entries(self, fingerprint: str) -> Iterator[tuple[str, str]]:
        """Yields the folder of each entry for a fingerprint, and the path of its checkpoint.

        It deletes the unfinished entries of runs that were killed long ago.
        """
        latest: dict[str, float] = {}
        files = storage.tree(self._folder_of(fingerprint)).values()
        for file in files:
            entry = posixpath.dirname(file.path)
            latest[entry] = max(latest.get(entry, 0), file.modified)
        paths = {file.path for file in files}
        for entry, modified in sorted(latest.items()):
            if (path := storage.join(entry, _CHECKPOINT)) in paths:
                yield entry, path
            elif time.time() - modified > ABANDONED_AFTER_SECONDS:
                storage.delete_tree(entry)

    def summary(self) -> str:
        """Returns a sentence that gives the cache's size and number of entries."""
        files = storage.tree(storage.join(self.folder, _ENTRIES))
        size = rich.filesize.decimal(sum(file.size for file in files.values()))
        count = sum(posixpath.basename(name) == _CHECKPOINT for name in files)
        return (
            f"The cache {self.folder} holds {size} in {count:,} entr{'y' if count == 1 else 'ies'}."
        )

    def _folder_of(self, fingerprint: str) -> str:
        return storage.join(self.folder, _ENTRIES, fingerprint[:32])
