"""Local copies of the files of an output on S3, which TensorFlow cannot read."""

import atexit
import contextlib
import os
import threading
from collections.abc import Collection

from pipeline.errors import DataError
from pipeline.runtime import held_folders


class Mirror:
    """Downloads each file when it is first asked for. The copies last until the process ends."""

    def __init__(self, folder: str) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._copies: str | None = None

    def read(self, name: str) -> bytes:
        """Returns a file as the store has it now."""
        from pipeline.runtime import storage  # It imports Beam, which has the client for S3.

        return storage.read(f"{self._folder}/{name}")

    def path(self, name: str, all_names: Collection[str]) -> str:
        """Returns the local path of a file or a folder, given the names of all files."""
        from pipeline.runtime import storage

        below = (own for own in all_names if own.startswith(f"{name}/"))
        with self._lock:
            self._copies = self._copies or _lasting_folder()
            for own in [name] if name in all_names else below:
                try:
                    if not os.path.exists(copy := f"{self._copies}/{own}"):
                        storage.share(f"{self._folder}/{own}", copy)
                except OSError as error:
                    raise DataError(f"Cannot copy {self._folder}/{own}: {error}") from None
        return f"{self._copies}/{name}"


def _lasting_folder() -> str:
    """Returns a temporary folder. A `tf.data.Dataset` may read it after the mirror is gone."""
    stack = contextlib.ExitStack()
    folder = stack.enter_context(held_folders.temporary(held_folders.in_system_temp()))
    atexit.register(stack.close)
    return str(folder)
