"""The checkpoints that a job writes, and the roots in which it looks for those of other runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.messages.findings import Finding
from pipeline.output import layout
from pipeline.output.checkpoints.cache import Cache
from pipeline.output.checkpoints.checkpoint import Checkpoint
from pipeline.output.manifest import Fingerprints
from pipeline.output.publish import workspace
from pipeline.output.publish.staging import Staging
from pipeline.runtime import storage
from pipeline.runtime.scratch import Scratch

PREPARE, FIT = "prepare", "fit"
"""The names of two stages' checkpoints. Each task of Write has a name of its own."""


@dataclass(frozen=True)
class Root:
    """The checkpoints of one killed run, or the only checkpoint of one entry in the cache.

    Attributes:
        paths: The file of each checkpoint, by name.
        cache_entry: The entry's folder, if the root is one.
    """

    paths: Mapping[str, str]
    cache_entry: str | None = None

    def read(self, name: str) -> Checkpoint | None:
        """Returns a checkpoint, unless it is absent or damaged."""
        return Checkpoint.read(self.paths[name]) if name in self.paths else None


@dataclass(frozen=True)
class CheckpointStore:
    """One job's access to checkpoints.

    Attributes:
        caches_before_split: Whether the cache holds rows that have no split yet, so that all folds
            share an entry.
    """

    staging: Staging
    scratch: Scratch
    fingerprints: Fingerprints
    cache: Cache | None = None
    caches_before_split: bool = False

    @property
    def cache_key(self) -> str:
        """The fingerprint of what the cache holds for this job."""
        return self.fingerprints.parse if self.caches_before_split else self.fingerprints.prepare

    def fingerprint_of(self, name: str) -> str:
        """Returns the fingerprint of this job's checkpoint with the given name."""
        stages = {PREPARE: self.fingerprints.prepare, FIT: self.fingerprints.fit}
        return stages.get(name, self.fingerprints.write)

    def save(self, name: str, value: object) -> None:
        """Keeps a result for the next run, should this one be killed."""
        path = storage.join(self.staging.folder, layout.CHECKPOINTS, name)
        Checkpoint.of(value, self.fingerprint_of(name)).write(path)

    def add_to_cache(self, value: object) -> list[Finding]:
        """Keeps Prepare's result for other jobs. Returns a note if the cache could not take it."""
        return self.cache.put(Checkpoint.of(value, self.cache_key)) if self.cache else []

    def roots(self) -> Iterator[Root]:
        """Yields the output's killed runs, most checkpoints first, and then cache entries."""
        runs = workspace.checkpoints_by_run(self.staging.output).values()
        yield from map(Root, sorted(runs, key=len, reverse=True))
        for folder, path in self.cache.entries(self.cache_key) if self.cache else ():
            yield Root({PREPARE: path}, folder)

    def adopt(self, checkpoint: Checkpoint) -> Any:
        """Returns a checkpoint's value with its files copied into this job's own folders.

        Returns None if a file is damaged, or if its owner has just deleted it.
        """
        try:
            if checkpoint.is_intact:
                return checkpoint.copied_for(self.staging, self.scratch).value
        except FileNotFoundError:
            pass
        return None
