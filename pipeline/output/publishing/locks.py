"""Locks on a folder, which a dead process does not keep."""

import contextlib
import os
import random
import time
from collections.abc import Callable, Iterator

import filelock

from pipeline.errors import DataError
from pipeline.output import layout
from pipeline.runtime import storage

LEASE_SECONDS = 120

Renew = Callable[[], None]


@contextlib.contextmanager
def exclusive(output: str) -> Iterator[Renew]:
    """Keeps other runs from changing an output. Call what it yields between slow steps."""
    if not storage.is_local(output):
        with _lease(storage.join(output, layout.WORK, "leases")) as renew:
            yield renew
        return
    os.makedirs(output, exist_ok=True)
    with held(output):
        yield lambda: None


@contextlib.contextmanager
def held(folder: str, *, wait: bool = True) -> Iterator[None]:
    """Holds the kernel's lock on a local folder. Without `wait` it may raise BlockingIOError."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not filelock.lock_descriptor(descriptor, blocking=wait):
            raise BlockingIOError(f"{folder} is locked.")
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _lease(folder: str) -> Iterator[Renew]:
    """Writes a lease file, and holds the lock if a listing then shows no other live one.

    Of two runs, at least the later sees the other, since GCS and S3 list what has been written.
    Ages are taken by the store's own clock.
    """
    name = os.urandom(8).hex()
    path = storage.join(folder, name)

    def claim() -> bool:
        storage.write(path, b"")
        leases = storage.tree(folder)
        now = leases.pop(name).modified
        storage.delete(one.path for one in leases.values() if now - one.modified > LEASE_SECONDS)
        return all(now - one.modified > LEASE_SECONDS for one in leases.values())

    def renew() -> None:
        if not storage.exists(path):
            raise DataError(f"Another run took over the lock {folder}. Run again.")
        storage.write(path, b"")

    try:
        while not claim():
            storage.delete([path])
            time.sleep(random.uniform(0.2, 2))
        yield renew
    finally:
        storage.delete([path])
