"""Local folders that a process holds with a kernel lock, which is released if the process dies."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

TEMPORARY_NAME = r"\.recordmill-[0-9a-f]{12}"


@contextlib.contextmanager
def held(folder: str | Path, *, wait: bool = True) -> Iterator[None]:
    """Holds the lock on a folder. Without `wait` it may raise BlockingIOError."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not filelock.lock_descriptor(descriptor, blocking=wait):
            raise BlockingIOError(f"{folder} is locked.")
        yield
    finally:
        os.close(descriptor)


def in_system_temp() -> Path:
    """Returns this user's folder among the system's temporary files."""
    return Path(tempfile.gettempdir(), f"recordmill-{os.getuid()}")


@contextlib.contextmanager
def temporary(parent: Path) -> Iterator[Path]:
    """Makes a private folder for a `with` block, after removing the folders of killed processes."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = parent / f".recordmill-{os.urandom(6).hex()}"
    with contextlib.ExitStack() as stack:
        with held(parent):  # No other process may see the new folder before it is held.
            for sibling in parent.iterdir():
                if re.fullmatch(TEMPORARY_NAME, sibling.name):
                    with contextlib.suppress(OSError), held(sibling, wait=False):
                        shutil.rmtree(sibling)
            folder.mkdir(0o700)
            stack.enter_context(held(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
