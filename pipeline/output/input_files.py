"""The list of the files that an output has read: those of the input and of the side tables."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pipeline.input.sources import Source
from pipeline.output import layout
from pipeline.output.manifest import Manifest
from pipeline.runtime import storage
from pipeline.runtime.storage.base import FileState


@dataclass(frozen=True)
class InputFile(FileState):
    """A file as it was when a run read it, or passed over it as a copy.

    Attributes:
        partitions: The columns that its folders named, with their values.
    """

    split: str = ""
    partitions: dict[str, str] = field(default_factory=dict, hash=False)
    is_side_table: bool = False


def entries(sources: Iterable[Source], *, is_side_table: bool = False) -> list[InputFile]:
    """Returns an entry for each file of the sources."""
    return [
        InputFile(
            **file.state, split=file.split, partitions=file.partitions, is_side_table=is_side_table
        )
        for source in sources
        for file in source.files
    ]


def lines(files: Iterable[InputFile], output: str) -> bytes:
    """Returns the list as JSON lines.

    If a file and the output are both local, the line also has the file's path relative to the
    output.
    """

    def line(file: InputFile) -> str:
        entry = dataclasses.asdict(file)
        if storage.is_local(file.path) and storage.is_local(output):
            entry["from_output"] = os.path.relpath(file.path, output)
        return json.dumps(entry) + "\n"

    return "".join(map(line, files)).encode()


def of_output(output: str, manifest: Manifest | None) -> list[InputFile]:
    """Returns the files that an output has read, or [] without an output or an intact list."""
    path, entry = storage.join(output, layout.INPUT_FILES), None
    if manifest and storage.exists(path):
        entry = manifest.files.get(layout.INPUT_FILES)
    stored = storage.read(path) if entry else b""
    if not entry or hashlib.sha256(stored).hexdigest() != entry.sha256:
        return []
    return [_located(json.loads(line), output) for line in stored.splitlines()]


def _located(entry: dict[str, Any], output: str) -> InputFile:
    """Returns an entry's file, under its new path if it has moved together with the output."""
    from_output = entry.pop("from_output", None)
    if from_output and storage.is_local(output):
        moved = os.path.normpath(os.path.join(output, from_output))
        if moved != entry["path"] and storage.exists(moved):
            entry["path"] = moved
    return InputFile(**entry)
