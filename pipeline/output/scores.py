"""The folder that `predict` writes: Parquet files, and beside them what became of each row.

The other files' names start with `_`, so that readers of Parquet folders pass over them.
"""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pydantic

from pipeline.errors import ConfigError
from pipeline.output.manifest import FindingEntry, RowAccount
from pipeline.output.publish.destination import Destination
from pipeline.output.publish.staging import StagedFile
from pipeline.runtime import storage

MANIFEST = "_manifest.json"


class Scores(pydantic.BaseModel, frozen=True, defer_build=True):
    """The content of `_manifest.json`.

    Attributes:
        rows: What became of the rows. The `written` ones have been scored.
        answers: How many rows the Parquet files have. A group or a window gives one.
        files: The paths of all other files, the Parquet files in the order of the input.
    """

    rows: RowAccount
    answers: int
    warnings: list[str]
    findings: list[FindingEntry]
    files: list[str]
    run: str

    @classmethod
    def at(cls, folder: str) -> "Scores | None":
        """Returns the manifest of a folder of scores, or None if the folder is not one."""
        path = storage.join(folder, MANIFEST)
        try:
            return cls.model_validate_json(storage.read(path)) if storage.exists(path) else None
        except pydantic.ValidationError:
            return None


@dataclass(frozen=True, kw_only=True)
class ScoresFolder(Destination):
    """Where scores go. The run's own files wait in a hidden folder beside it, which is `output`."""

    target: str
    overwrite: bool

    @classmethod
    def at(cls, target: str, run: str, *, overwrite: bool) -> "ScoresFolder":
        """Returns the destination for a folder, or raises unless the run may write that."""
        parent, name = posixpath.split(target)
        folder = cls(f"{parent}/.{name}.work", run, target=target, overwrite=overwrite)
        folder.replaced_files()
        return folder

    def replaced_files(self) -> list[str]:
        """Returns the files of the earlier scores. Raises a ConfigError if they must stay."""
        present, earlier = storage.tree(self.target), Scores.at(self.target)
        if present and not self.overwrite:
            raise ConfigError(f"{self.target} is not empty. `--overwrite` replaces earlier scores.")
        listed = {MANIFEST, *earlier.files} if earlier else set()
        if others := [name for name in present.keys() - listed if not _is_ours(name)]:
            raise ConfigError(f"{self.target} holds {min(others)}. Choose another `--output`.")
        return [present[name].path for name in sorted(present, key=MANIFEST.__ne__)]

    def publish(self, scores: Scores, files: Sequence[StagedFile]) -> None:
        """Moves the staged files, which `scores.files` names, into the target.

        On a disk the whole folder appears at once. On an object store its manifest comes last.
        """
        if (present := Scores.at(self.target)) and present.run == scores.run:
            return
        replaced, is_local = self.replaced_files(), storage.is_local(self.target)
        folder = self.new_folder() if is_local else self.target
        if not is_local:
            storage.delete(replaced[:1])
            storage.delete(replaced[1:])
        for name, file in zip(scores.files, files, strict=True):
            storage.share(file.location, storage.join(folder, name))
        storage.write(storage.join(folder, MANIFEST), scores.model_dump_json(indent=2).encode())
        if is_local:
            if os.path.exists(self.target):
                os.rename(self.target, self.new_folder())
            os.rename(folder, self.target)


def part_name(number: int, count: int) -> str:
    """Returns the name of one Parquet file."""
    return f"scores-{number:05}-of-{count:05}.parquet"


def _is_ours(name: str) -> bool:
    """Whether a file may be left of a run that was killed as it published to an object store."""
    return bool(re.fullmatch(r"scores-\d+-of-\d+\.parquet|_rejected/[\d-]+\.jsonl", name))
