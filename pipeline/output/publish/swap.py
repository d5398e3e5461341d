"""Replaces an output with a staged one, so that a manifest never describes incomplete data.

A journal of the moves is written first. Then the old manifest is deleted, the files are moved, and
the new manifest comes last. Every step can be repeated, so whoever finds a journal finishes its
swap.
"""

import json
import math
import posixpath
from collections.abc import Iterable, Sequence
from typing import TypeVar

import xxhash

from pipeline.config.model import Config
from pipeline.errors import ConfigError, DataError
from pipeline.output import integrity, layout, migration
from pipeline.output import manifest as manifests
from pipeline.output.manifest import Manifest
from pipeline.output.publish import locks
from pipeline.output.publish.destination import Destination
from pipeline.output.publish.staging import StagedFile, Staging
from pipeline.runtime import storage

JOURNAL = f"{layout.WORK}/swap.json"
_MOVES_PER_RENEWAL, _DELETES_PER_RENEWAL = 20, 500

_Item = TypeVar("_Item")


def current(output: str) -> Manifest | None:
    """Returns an output's manifest, or None if the output is absent or incomplete."""
    path = storage.join(output, layout.MANIFEST)
    return manifests.loads(storage.read(path), path) if storage.exists(path) else None


def finished(output: str) -> Manifest:
    """Returns the manifest of an output, which must be complete."""
    manifest = current(output)
    if not manifest:
        raise DataError(f"{output} has no {layout.MANIFEST}, so it is not a complete output.")
    return manifest


def described(output: str) -> Manifest:
    """Returns a complete output's manifest, migrated to the current format version."""
    return migration.migrated(finished(output), _reader_of(output))


def config_of(output: str) -> Config:
    """Returns the config that an output has kept."""
    return migration.config_of(finished(output), _reader_of(output))


def _reader_of(output: str) -> migration.Read:
    return lambda name: storage.read(storage.join(output, name))


def appended_to(destination: Destination) -> Manifest:
    """Returns the manifest that a run adds to, or raises if another run has replaced it."""
    manifest = current(destination.output)
    destination.check_present(manifest)
    assert manifest
    return migration.migrated(manifest, _reader_of(destination.output))


def published(staging: Staging, run: str) -> Manifest | None:
    """Returns the run's own manifest, if an earlier attempt has published it or begun to."""
    with locks.exclusive(staging.output) as renew:
        finish(staging.output, renew)
        manifest = current(staging.output)
    return manifest if manifest and manifest.run == run else None


def check_replaceable(destination: Destination, paths: Iterable[str] = ()) -> set[str]:
    """Returns the files of the present output, or raises if it may not be replaced."""
    output, manifest = destination.output, current(destination.output)
    destination.check_present(manifest)
    listed, paths = set(manifest.all_files if manifest else ()), set(paths)
    for path in sorted(set(storage.tree(output)) - listed):
        if path in paths or layout.is_reserved(path):
            raise ConfigError(
                f"{storage.join(output, path)} is in the way, and Recordmill did not write it."
                " Move it, or choose another `--output`."
            )
    return listed


def publish(destination: Destination, manifest: Manifest, files: Sequence[StagedFile]) -> Manifest:
    """Moves staged files into the output, and then writes the manifest that lists them.

    Returns that manifest, or the output's own if an equal run has published first.
    """
    output = destination.output
    manifest_file = destination.put(layout.MANIFEST, manifest.dumps())
    _check_staged(destination, files)
    with locks.exclusive(output) as renew:
        finish(output, renew)
        present = current(output)
        if present and destination.would_keep(present):
            return present
        paths = [file.path for file in files]
        journal = {
            "run": destination.run,
            "stale": sorted(check_replaceable(destination, paths) - manifest.all_files.keys()),
            "moves": [
                (file.location.removeprefix(output + "/"), file.path)
                for file in [*files, manifest_file]
            ],
        }
        storage.write(storage.join(output, JOURNAL), json.dumps(journal).encode())
        finish(output, renew)
    return manifest


def finish(output: str, renew: locks.Renew) -> None:
    """Carries out the journal, if there is one. The caller holds the lock."""
    path = storage.join(output, JOURNAL)
    if not storage.exists(path):
        return
    journal = json.loads(storage.read(path))
    names = [
        journal["run"],
        *journal["stale"],
        *(name for move in journal["moves"] for name in move),
    ]
    if not all(map(layout.is_inside, names)):
        raise DataError(f"{path} lists a file outside its folder.")
    present = storage.tree(output)
    moves = [(source, target) for source, target in journal["moves"] if source in present]
    if moves:
        storage.delete([storage.join(output, layout.MANIFEST)])
        _delete([present[name].path for name in journal["stale"] if name in present], renew)
        *file_moves, manifest_move = moves
        for batch in [*_batches(file_moves, _MOVES_PER_RENEWAL), [manifest_move]]:
            renew()
            _move(output, batch)
    for name in journal["stale"]:
        while name := posixpath.dirname(name):
            storage.prune(storage.join(output, name))
    staging_folder = storage.join(output, layout.WORK, journal["run"])
    _delete([file.path for file in storage.tree(staging_folder).values()], renew)
    storage.delete_tree(staging_folder)
    storage.delete([path])
    storage.prune(storage.join(output, layout.WORK))


def _check_staged(staging: Staging, files: Sequence[StagedFile]) -> None:
    present = {file.path: file for file in storage.tree(staging.folder).values()}
    expected = {
        file.location: integrity.ExpectedFile(
            file.size, file.xxh3, math.nextafter(file.modified, math.inf)
        )
        for file in files
    }
    if damaged := integrity.damaged(expected, present, xxhash.xxh3_128):
        raise DataError(f"{damaged[0]} has vanished or changed since it was written. Run again.")


def _batches(items: Sequence[_Item], size: int) -> list[Sequence[_Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _delete(paths: Sequence[str], renew: locks.Renew) -> None:
    for batch in _batches(paths, _DELETES_PER_RENEWAL):
        renew()
        storage.delete(batch)


def _move(output: str, moves: Sequence[tuple[str, str]]) -> None:
    storage.move({storage.join(output, old): storage.join(output, new) for old, new in moves})
