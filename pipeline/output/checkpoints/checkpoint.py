"""A step's result, kept with the checksums of its files, so that a later run need not repeat it.

A checkpoint is one small file: a checksum, a line of JSON that lists the files, and the value. A
later run copies those files into its own folders, so it does not depend on the earlier run's.
"""

import dataclasses
import json
import math
import posixpath
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import xxhash

from pipeline.output import integrity, layout
from pipeline.output.publish.staging import StagedFile, Staging
from pipeline.runtime import plain_pickle, storage
from pipeline.runtime.scratch import Blob, Scratch

_File = Blob | StagedFile


@dataclass(frozen=True)
class Checkpoint:
    """A pickled value, and the files that it refers to.

    Attributes:
        fingerprint: A hash of everything that decided the value.
        written: When the checkpoint was stored. None of its files was written later.
    """

    fingerprint: str
    pickled: bytes
    files: Sequence[_File]
    written: float = math.inf

    @classmethod
    def of(cls, value: object, fingerprint: str) -> "Checkpoint":
        """Returns a value's checkpoint, with the scratch and staged files found at any depth."""
        numbers: dict[_File, int] = {}

        def reference(item: object) -> int | None:
            if isinstance(item, StagedFile) or (isinstance(item, Blob) and item.path):
                return numbers.setdefault(item, len(numbers))
            return None

        return cls(fingerprint, plain_pickle.dumps(value, reference), list(numbers))

    @classmethod
    def read(cls, path: str) -> "Checkpoint | None":
        """Returns a stored checkpoint, or None if it is absent or damaged."""
        try:
            stored, data = storage.stat(path), storage.read(path)
        except FileNotFoundError:
            return None
        checksum, _, content = data.partition(b"\n")
        if not stored or checksum != xxhash.xxh3_128_hexdigest(content).encode():
            return None
        header, _, pickled = content.partition(b"\n")
        listed, folder = json.loads(header), posixpath.dirname(path)
        files = [
            StagedFile(**entry) if "location" in entry else Blob(**entry)
            for entry in listed["files"]
        ]
        if not all(layout.is_inside(file.path) for file in files if isinstance(file, StagedFile)):
            return None
        files = [_relocated(file, _absolute(_location(file), folder)) for file in files]
        return cls(listed["fingerprint"], pickled, files, stored.modified)

    @property
    def value(self) -> Any:
        """The step's result."""
        return plain_pickle.loads(self.pickled, self.files.__getitem__)

    @property
    def is_intact(self) -> bool:
        """Whether all its files are there, and match their checksums."""
        expected = {
            _location(file): integrity.ExpectedFile(file.size, file.xxh3, self.written)
            for file in self.files
        }
        return not integrity.damaged(expected, storage.stat_all(expected), xxhash.xxh3_128)

    def write(self, path: str) -> None:
        """Stores the checkpoint at a path.

        Files in the same folder are listed by name alone, so that the folder can be moved.
        """
        folder_prefix = posixpath.dirname(path) + "/"
        files = [
            dataclasses.asdict(_relocated(file, _location(file).removeprefix(folder_prefix)))
            for file in self.files
        ]
        header = json.dumps({"fingerprint": self.fingerprint, "files": files})
        content = header.encode() + b"\n" + self.pickled
        storage.write(path, xxhash.xxh3_128_hexdigest(content).encode() + b"\n" + content)

    def copied_into(self, folder: str) -> "Checkpoint":
        """Copies the files into a new folder. Returns a checkpoint that refers to the copies."""
        return self._copied(lambda number, _: storage.join(folder, f"{number:06}"))

    def copied_for(self, staging: Staging, scratch: Scratch) -> "Checkpoint":
        """Copies the files into a run's own folders. Returns a checkpoint of the copies."""
        folder = staging.new_folder()
        return self._copied(
            lambda _, file: (
                scratch.new_path() if isinstance(file, Blob) else storage.join(folder, file.path)
            )
        )

    def _copied(self, location_for: Callable[[int, _File], str]) -> "Checkpoint":
        def copy(number: int, file: _File) -> _File:
            storage.share(_location(file), target := location_for(number, file))
            stored = storage.stat(target) if isinstance(file, StagedFile) else None
            if isinstance(file, StagedFile) and stored:
                file = dataclasses.replace(file, modified=stored.modified)
            return _relocated(file, target)

        with ThreadPoolExecutor() as threads:
            files = list(threads.map(copy, range(len(self.files)), self.files))
        return Checkpoint(self.fingerprint, self.pickled, files)


def _location(file: _File) -> str:
    return file.path if isinstance(file, Blob) else file.location


def _relocated(file: _File, location: str) -> _File:
    if isinstance(file, Blob):
        return dataclasses.replace(file, path=location)
    return dataclasses.replace(file, location=location)


def _absolute(location: str, folder: str) -> str:
    return location if "/" in location else storage.join(folder, location)
