"""The list of the input's files and side tables, by which `--append` tells the new ones."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass

from pipeline.formats.sources import Source
from pipeline.output import layout
from pipeline.runtime import storage


@dataclass(frozen=True)
class SeenFile:
    """A file as it was listed when it was read.

    Attributes:
        partitions: The columns that its folders named, with their values.
    """

    path: str
    size: int
    modified: float
    version: str
    split: str
    partitions: dict[str, str]

    @classmethod
    def of(cls, file: Source) -> "SeenFile":
        """Describes one file of a listing."""
        return cls(file.path, file.size, file.modified, file.version, file.split, file.partitions)

    def is_same(self, file: Source) -> bool:
        """Whether the file at its path is as it was."""
        return (self.size, self.modified, self.version) == (file.size, file.modified, file.version)


def lines(sources: Iterable[Source]) -> bytes:
    """Returns the list, or the stretch that an append adds to it."""
    entries = (SeenFile.of(file) for source in sources for file in source.files)
    return "".join(json.dumps(dataclasses.asdict(one)) + "\n" for one in entries).encode()


def seen_by(output: str) -> dict[str, SeenFile]:
    """Returns an output's list, by path."""
    entries = map(json.loads, storage.read(storage.join(output, layout.INPUT_FILES)).splitlines())
    return {entry["path"]: SeenFile(**entry) for entry in entries}
