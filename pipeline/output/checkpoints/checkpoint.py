"""A step's result, kept with the checksums of its files, so that a later run need not repeat it.

A checkpoint is one small file: a checksum, a line of JSON that lists the files, and the value. A
later run copies those files into its own folders, and so depends on no other run's staying alive.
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
        fingerprint: Stands for all that decided the value.
        written: When the checkpoint was stored. Its files are no younger.
    """

    fingerprint: str
    pickled: bytes
    files: Sequence[_File]
    written: float = math.inf

    @classmethod
    def of(cls, value: object, fingerprint: str) -> "Checkpoint":
        """Finds the scratch files and the staged files in a value, at any depth."""
        numbers: dict[_File, int] = {}

        def reference(one: object) -> int | None:
            if isinstance(one, StagedFile) or (isinstance(one, Blob) and one.path):
                return numbers.setdefault(one, len(numbers))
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
        files = [StagedFile(**one) if "location" in one else Blob(**one) for one in listed["files"]]
        if not all(layout.is_inside(one.path) for one in files if isinstance(one, StagedFile)):
            return None
        files = [_at(one, _absolute(_place(one), folder)) for one in files]
        return cls(listed["fingerprint"], pickled, files, stored.modified)

    @property
    def value(self) -> Any:
        """The step's result."""
        return plain_pickle.loads(self.pickled, self.files.__getitem__)

    @property
    def is_intact(self) -> bool:
        """Whether all its files are there, and match their checksums."""
        expected = {
            _place(one): integrity.ExpectedFile(one.size, one.xxh3, self.written)
            for one in self.files
        }
        return not integrity.damaged(expected, storage.stat_all(expected), xxhash.xxh3_128)

    def write(self, path: str) -> None:
        """Stores it. Files in its own folder are listed by name, so that this can be moved."""
        beside = posixpath.dirname(path) + "/"
        files = [
            dataclasses.asdict(_at(one, _place(one).removeprefix(beside))) for one in self.files
        ]
        header = json.dumps({"fingerprint": self.fingerprint, "files": files})
        content = header.encode() + b"\n" + self.pickled
        storage.write(path, xxhash.xxh3_128_hexdigest(content).encode() + b"\n" + content)

    def copied_into(self, folder: str) -> "Checkpoint":
        """Returns it with copies of its files in a new folder."""
        return self._copied(lambda number, _: storage.join(folder, f"{number:06}"))

    def copied_for(self, staging: Staging, scratch: Scratch) -> "Checkpoint":
        """Returns it with copies of its files where a run would have written them."""
        folder = staging.new_folder()
        return self._copied(
            lambda _, file: (
                scratch.new_path() if isinstance(file, Blob) else storage.join(folder, file.path)
            )
        )

    def _copied(self, place_for: Callable[[int, _File], str]) -> "Checkpoint":
        def copy(number: int, file: _File) -> _File:
            storage.share(_place(file), target := place_for(number, file))
            stored = storage.stat(target) if isinstance(file, StagedFile) else None
            if isinstance(file, StagedFile) and stored:
                file = dataclasses.replace(file, modified=stored.modified)
            return _at(file, target)

        with ThreadPoolExecutor() as threads:
            files = list(threads.map(copy, range(len(self.files)), self.files))
        return Checkpoint(self.fingerprint, self.pickled, files)


def _place(file: _File) -> str:
    return file.path if isinstance(file, Blob) else file.location


def _at(file: _File, place: str) -> _File:
    if isinstance(file, Blob):
        return dataclasses.replace(file, path=place)
    return dataclasses.replace(file, location=place)


def _absolute(place: str, folder: str) -> str:
    return place if "/" in place else storage.join(folder, place)
