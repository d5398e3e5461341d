"""One run's files, while they wait to be published."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass

from pipeline.output import layout
from pipeline.runtime import storage


@dataclass(frozen=True)
class StagedFile:
    """A file at `location`, which is to have the relative `path` in the output."""

    path: str
    location: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Staging:
    """Where a run stages its files, and on what terms it may publish them.

    Attributes:
        fingerprint: Stands for the input and the config, if a rerun could tell that they are equal.
    """

    output: str
    run: str
    overwrite: bool = False
    fingerprint: str | None = None

    @property
    def folder(self) -> str:
        """The run's own folder inside the output."""
        return storage.join(self.output, layout.WORK, self.run)

    def put(self, path: str, data: bytes) -> StagedFile:
        """Stages a small file."""
        return self.put_pieces(path, [data])

    def put_pieces(self, path: str, pieces: Iterable[bytes], folder: str = "") -> StagedFile:
        """Stages a file. A repeated step must give it the same bytes, or another `folder`."""
        location, digest, size = storage.join(folder or self.folder, path), hashlib.sha256(), 0
        with storage.create(location) as file:
            for piece in pieces:
                file.write(piece)
                digest.update(piece)
                size += len(piece)
        return StagedFile(path, location, size, digest.hexdigest())

    def put_tree(self, source: str) -> tuple[str, list[StagedFile]]:
        """Stages a folder's files under a name of this attempt's own. Returns that, and them."""
        folder = storage.join(self.folder, f"tree.{os.urandom(6).hex()}")
        files = storage.tree(source).items()
        return folder, [
            self.put_pieces(name, storage.pieces(one.path), folder) for name, one in files
        ]
