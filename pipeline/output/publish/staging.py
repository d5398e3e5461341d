"""One run's files, while they wait to be published."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass

import xxhash

from pipeline.output import layout
from pipeline.runtime import storage


@dataclass(frozen=True)
class StagedFile:
    """A file at `location`, which is to have the relative `path` in the output.

    Attributes:
        sha256: The checksum for the manifest.
        xxh3: The checksum for a quick check before the file is published.
    """

    path: str
    location: str
    size: int
    sha256: str
    xxh3: str
    modified: float


@dataclass(frozen=True)
class Staging:
    """Where a run stages its files.

    Attributes:
        run: The run's name, which no other run has.
    """

    output: str
    run: str

    @property
    def folder(self) -> str:
        """The run's own folder inside the output."""
        return storage.join(self.output, layout.WORK, self.run)

    def put(self, path: str, data: bytes) -> StagedFile:
        """Stages a small file under its own name. A repeated step must give it the same bytes."""
        return self.put_pieces(path, [data], self.folder)

    def put_pieces(self, path: str, pieces: Iterable[bytes], folder: str = "") -> StagedFile:
        """Stages a file. By default it goes where no other attempt at the same step can write."""
        location = storage.join(folder or self.new_folder(), path)
        sha256, xxh3, size = hashlib.sha256(), xxhash.xxh3_128(), 0
        with storage.create(location) as file:
            for piece in pieces:
                file.write(piece)
                sha256.update(piece)
                xxh3.update(piece)
                size += len(piece)
        stored = storage.stat(location)
        modified = stored.modified if stored else 0
        return StagedFile(path, location, size, sha256.hexdigest(), xxh3.hexdigest(), modified)

    def put_tree(self, source: str) -> tuple[str, list[StagedFile]]:
        """Stages a folder's files in a new folder. Returns that folder and the staged files."""
        folder = self.new_folder()
        files = storage.tree(source).items()
        return folder, [
            self.put_pieces(name, storage.pieces(file.path), folder) for name, file in files
        ]

    def new_folder(self) -> str:
        """Returns a folder that nothing else writes to."""
        return storage.join(self.folder, f"attempt.{os.urandom(6).hex()}")
