"""What object stores share: they have no folders, and each read is a request for a range."""

import contextlib
import errno
import functools
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from apache_beam.io.filesystem import BeamIOError, CompressionTypes
from apache_beam.io.filesystems import FileSystems

from pipeline.runtime import beam_internals
from pipeline.runtime.storage import globs
from pipeline.runtime.storage.base import FileState, IsWanted, Store

_FIRST_READ_AHEAD, _MAX_READ_AHEAD = 2**16, 2**24
_ERRNOS = {404: errno.ENOENT, 401: errno.EACCES, 403: errno.EACCES}

_abandoned: list[BinaryIO] = []
"""Uploads that failed. The garbage collector would close them, and so publish half a file."""


class ObjectStore(Store):
    """Any store that Beam has a file system for. GCS and S3 override the slow methods."""

    def with_prefix(self, prefix: str) -> Iterable[FileState]:
        """Lists the objects whose paths start with some text."""
        pattern = re.sub(r"([*?[])", r"[\1]", prefix) + "**"
        entries = FileSystems.match([pattern])[0].metadata_list
        return [
            FileState(entry.path, entry.size_in_bytes, entry.last_updated_in_seconds)
            for entry in entries
        ]

    def upload(self, path: str) -> BinaryIO:
        """Starts an object, which is published when it is closed."""
        return FileSystems.create(path, compression_type=CompressionTypes.UNCOMPRESSED)

    def status_of(self, error: Exception) -> int | None:
        """Returns the HTTP status of an error of the store's client, or None for other errors."""
        return 500 if isinstance(error, BeamIOError) else None

    def stat(self, path: str) -> FileState | None:
        return next((file for file in self.with_prefix(path) if file.path == path), None)

    def under(self, folder: str) -> list[FileState]:
        return self._listed(folder.rstrip("/") + "/")

    def find(self, pattern: str, is_wanted: IsWanted) -> list[FileState]:
        files, prefix = self.under(pattern), globs.fixed_part(pattern)
        if not files and prefix != pattern:
            files = [file for file in self._listed(prefix) if globs.matches(pattern, file.path)]
        return [file for file in files if is_wanted(file.path)]

    def open(self, path: str) -> BinaryIO:
        return FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED)

    @contextlib.contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        with self.os_errors(path):
            file = self.upload(path)
            try:
                yield file
                file.close()
            except BaseException:
                _abandoned.append(file)
                raise

    def move(self, targets: Mapping[str, str]) -> None:
        with self.os_errors(next(iter(targets.values()))):
            FileSystems.rename(list(targets), list(targets.values()))

    def copy(self, source: str, target: str) -> bool:
        with self.os_errors(source):
            FileSystems.copy([source], [target])
        return True

    def delete(self, paths: Sequence[str]) -> None:
        FileSystems.delete([path for path in paths if FileSystems.exists(path)])

    @contextlib.contextmanager
    def os_errors(self, path: str) -> Iterator[None]:
        """Turns the client's errors into the OSErrors that a disk would raise."""
        try:
            yield
        except Exception as error:
            status = self.status_of(error)
            if status is None:
                raise
            code = _ERRNOS.get(status, errno.EIO)
            reason = os.strerror(code) if status == 404 else str(error)[:300]
            if code == errno.EACCES:
                reason = f"The credentials lack a permission on this bucket ({reason})"
            raise OSError(code, reason, path) from error

    def _listed(self, prefix: str) -> list[FileState]:
        with self.os_errors(prefix):  # Consoles make an empty `name/` to show a folder.
            return [file for file in self.with_prefix(prefix) if not file.path.endswith("/")]


class RangedStore(ObjectStore):
    """A store that is read by exact ranges, through one client for each set of Beam's options."""

    def __init__(self) -> None:
        self._connection: tuple[Any, Any] | None = None

    def connect(self, options: Any) -> Any:
        """Returns a client with the credentials and endpoints in Beam's options."""
        raise NotImplementedError

    def fetch(self, path: str, start: int, stop: int) -> bytes:
        """Requests a range of an object's stored bytes."""
        raise NotImplementedError

    @property
    def client(self) -> Any:
        """The cached client. Beam would make a new client and connection for every request."""
        options, cached = beam_internals.file_system_options(), self._connection
        if cached is None or cached[0] is not options:
            cached = self._connection = options, self.connect(options)
        return cached[1]

    def open(self, path: str) -> Any:
        file = self.stat(path)
        if not file:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return _RangeReader(file.size, functools.partial(self._fetch_whole, path))

    def _fetch_whole(self, path: str, start: int, stop: int) -> bytes:
        with self.os_errors(path):
            data = self.fetch(path, start, stop)
        if len(data) != stop - start:
            raise OSError(errno.EIO, f"Got {len(data):,} of {stop - start:,} bytes", path)
        return data


class _RangeReader(io.BufferedIOBase):
    """A file whose read-ahead grows with sequential reads, so that a short probe costs little."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size, self._fetch = size, fetch
        self._position, self._buffer_start, self._buffer = 0, 0, b""
        self._ahead = _FIRST_READ_AHEAD

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        stop = self._size if size is None or size < 0 else min(start + size, self._size)
        if start >= stop:
            return b""
        buffer_stop = self._buffer_start + len(self._buffer)
        if not self._buffer_start <= start <= buffer_stop:
            self._buffer_start, self._buffer, buffer_stop = start, b"", start
            self._ahead = _FIRST_READ_AHEAD
        if stop > buffer_stop:
            fetch_stop = min(max(stop, buffer_stop + self._ahead), self._size)
            fetched = self._fetch(buffer_stop, fetch_stop)
            unread = self._buffer[start - self._buffer_start :]
            self._buffer_start, self._buffer = start, unread + fetched
            self._ahead = min(2 * self._ahead, _MAX_READ_AHEAD)
        self._position = stop
        return self._buffer[start - self._buffer_start : stop - self._buffer_start]

    read1 = read
