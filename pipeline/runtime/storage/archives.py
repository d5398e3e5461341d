"""Zip archives, read as folders: `data.zip/train/a.csv` is a member of `data.zip`."""

import contextlib
import errno
import functools
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NoReturn

from pipeline.errors import DataError
from pipeline.runtime.storage.base import FileState, Store
from pipeline.runtime.storage.objects import ObjectStore

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_DEPTH, MAX_INNER_BYTES = 2, 256 * 2**20
"""An archive within another is held in memory, since seeking in it would inflate it anew."""

_UNPACK = "Unpack it, and give the folder."
_UNIX, _UTF8_FLAG = 3, 0x800

DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)
"""What reading a member raises if its bytes are wrong."""


class Archive(ObjectStore):
    """The members of one archive, which is itself a file on any other store."""

    def __init__(self, file: FileState, store: Store) -> None:
        self._file, self._prefix = file, file.path + "/"
        self.depth: int = store.depth + 1 if isinstance(store, Archive) else 1
        if self.depth > 1 and file.size > MAX_INNER_BYTES:
            raise DataError(
                f"{file.path} is over the limit of {MAX_INNER_BYTES // 2**20} MiB for an archive"
                f" within an archive. {_UNPACK}"
            )
        with self._as_os_errors():
            stored = store.open(file.path)
            self._zip = zipfile.ZipFile(io.BytesIO(stored.read()) if self.depth > 1 else stored)
        members = [member for member in self._zip.infolist() if not member.is_dir()]
        self._members = {self._prefix + _name_of(member): member for member in members}
        if len(self._members) < len(members):
            raise DataError(f"{file.path} has two members of one name. Pack it again.")
        check_size(self._zip, file.path, MAX_UNPACKED_BYTES, _UNPACK)

    def stat(self, path: str) -> FileState | None:
        member = self._members.get(path)
        if member is None:
            return None
        return FileState(path, member.file_size, self._file.modified, str(member.CRC))

    def with_prefix(self, prefix: str) -> Iterator[FileState]:
        return filter(None, (self.stat(path) for path in self._members if path.startswith(prefix)))

    def open(self, path: str) -> Any:
        if path not in self._members:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        with self._as_os_errors():
            return self._zip.open(self._members[path].filename)

    def read(self, path: str, offset: int, size: int) -> bytes:
        with self._as_os_errors():
            return super().read(path, offset, size)

    def upload(self, path: str) -> BinaryIO:
        self._refuse_change()

    def move(self, targets: object) -> None:
        self._refuse_change()

    def delete(self, paths: object) -> None:
        self._refuse_change()

    def _refuse_change(self) -> NoReturn:
        raise OSError(errno.EROFS, "An archive can only be read", self._file.path)

    @contextlib.contextmanager
    def _as_os_errors(self) -> Iterator[None]:
        try:
            yield
        except (*DAMAGE, RuntimeError) as error:  # RuntimeError: a password, or a rare codec.
            raise OSError(errno.EIO, str(error), self._file.path) from error


def _name_of(member: zipfile.ZipInfo) -> str:
    """Returns a member's path. On Unix, `zip` stores names in UTF-8 and may not flag them so."""
    name = member.filename.removeprefix("./")
    if member.create_system == _UNIX and not member.flag_bits & _UTF8_FLAG:
        return name.encode("cp437", "replace").decode(errors="backslashreplace")
    return name


@functools.lru_cache(maxsize=4)
def archive_at(file: FileState, store: Store) -> Archive:
    """Opens an archive once for all its members, since opening reads the whole member list."""
    return Archive(file, store)


def check_size(archive: zipfile.ZipFile, path: str, limit: int, advice: str) -> None:
    """Refuses an archive whose stated sizes exceed `limit`. `zipfile` never reads past them."""
    check_total(sum(member.file_size for member in archive.infolist()), path, limit, advice)


def check_total(
    size: int, path: str, limit: int = MAX_UNPACKED_BYTES, advice: str = _UNPACK
) -> None:
    """Refuses an archive that unpacks to more than `limit`."""
    if size > limit:
        raise DataError(
            f"{path} unpacks to {size / 2**30:,.1f} GiB. The limit is {limit / 2**30:g} GiB."
            f" {advice}"
        )
