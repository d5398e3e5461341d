"""Locks on a folder, which are freed when their process dies."""

import contextlib
import os
import random
import time
from collections.abc import Callable, Iterator

from pipeline.errors import DataError
from pipeline.output import layout
from pipeline.runtime import storage
from pipeline.runtime.held_folders import held

LEASE_SECONDS = 120
_RENEW_AFTER_SECONDS = 10
"""GCS allows one write a second to an object, and makes further writes wait."""

Renew = Callable[[], None]


@contextlib.contextmanager
def exclusive(output: str) -> Iterator[Renew]:
    """Keeps other runs from changing an output.

    Yields a function that renews the lock. Call it between slow steps.
    """
    if not storage.is_local(output):
        with _lease(storage.join(output, layout.WORK, "leases")) as renew:
            yield renew
        return
    os.makedirs(output, exist_ok=True)
    with held(output):
        yield lambda: None


@contextlib.contextmanager
def _lease(folder: str) -> Iterator[Renew]:
    """Writes a lease file, and holds the lock if a listing then shows no other live lease.

    Of two runs, at least the later sees the other, since GCS and S3 list what has been written.
    The age of a lease is measured by the store's own clock.
    """
    name = os.urandom(8).hex()
    path = storage.join(folder, name)

    written_at = 0.0

    def claim() -> bool:
        nonlocal written_at
        written_at = time.time()
        storage.write(path, b"")
        leases = storage.tree(folder)
        now = leases.pop(name).modified
        storage.delete(
            lease.path for lease in leases.values() if now - lease.modified > LEASE_SECONDS
        )
        return all(now - lease.modified > LEASE_SECONDS for lease in leases.values())

    def renew() -> None:
        nonlocal written_at
        if time.time() - written_at < _RENEW_AFTER_SECONDS:
            return
        if not storage.exists(path):
            raise DataError(f"Another run took over the lock {folder}. Run again.")
        written_at = time.time()
        storage.write(path, b"")

    try:
        while not claim():
            storage.delete([path])
            time.sleep(random.uniform(0.2, 2))
        yield renew
    finally:
        storage.delete([path])
