"""Replaces an output with a staged one, so that a manifest never stands over incomplete data.

A journal of the moves is written first. Then the old manifest goes, the files move, and the new
manifest comes last. Every step can be repeated, so whoever finds a journal finishes its swap.
"""

import json
import posixpath
from collections.abc import Iterable, Sequence

from pipeline.errors import ConfigError, DataError
from pipeline.output import layout, locks
from pipeline.output import manifest as manifests
from pipeline.output.manifest import Manifest
from pipeline.output.migration import migrated
from pipeline.output.staging import StagedFile, Staging
from pipeline.runtime import storage

JOURNAL = f"{layout.WORK}/swap.json"
_MOVES_PER_RENEWAL = 20


def current(output: str) -> Manifest | None:
    """Returns the manifest of an output, if it is complete."""
    path = storage.join(output, layout.MANIFEST)
    return manifests.loads(storage.read(path), path) if storage.exists(path) else None


def finished(output: str) -> Manifest:
    """Returns the manifest of an output, which must be complete."""
    manifest = current(output)
    if not manifest:
        raise DataError(f"{output} has no {layout.MANIFEST}, so it is not a complete output.")
    return manifest


def described(output: str) -> Manifest:
    """The same, with all that an earlier format version left out."""
    return migrated(finished(output), lambda name: storage.read(storage.join(output, name)))


def published(staging: Staging) -> Manifest | None:
    """Returns the run's own manifest, if an earlier attempt has published it or begun to."""
    with locks.exclusive(staging.output) as renew:
        finish(staging.output, renew)
        manifest = current(staging.output)
    return manifest if manifest and manifest.run == staging.run else None


def check_replaceable(staging: Staging, paths: Iterable[str] = ()) -> set[str]:
    """Returns the files of the present output, or raises if it may not be replaced."""
    output, manifest = staging.output, current(staging.output)
    if manifest and not staging.overwrite:
        raise ConfigError(
            f"{output} holds the output of another input or config. `--overwrite` replaces it."
        )
    ours, paths = set(manifest.all_files if manifest else ()), set(paths)
    for path in sorted(set(storage.tree(output)) - ours):
        if path in paths or layout.is_reserved(path):
            raise ConfigError(
                f"{storage.join(output, path)} is in the way, and Recordmill did not write it."
                " Move it, or choose another `--output`."
            )
    return ours


def publish(staging: Staging, manifest: Manifest, files: Sequence[StagedFile]) -> None:
    """Moves staged files into the output, and then writes the manifest that lists them."""
    output = staging.output
    last = staging.put(layout.MANIFEST, manifest.dumps())
    with locks.exclusive(output) as renew:
        finish(output, renew)
        staged = {file.path: file.size for file in storage.tree(staging.folder).values()}
        if lost := [file.path for file in files if staged.get(file.location) != file.size]:
            raise DataError(f"{lost[0]} has vanished from {staging.folder}. Run again.")
        paths = [file.path for file in files]
        journal = {
            "run": staging.run,
            "stale": sorted(check_replaceable(staging, paths) - set(paths)),
            "moves": [
                (one.location.removeprefix(output + "/"), one.path) for one in [*files, last]
            ],
        }
        storage.write(storage.join(output, JOURNAL), json.dumps(journal).encode())
        finish(output, renew)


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
        storage.delete(present[name].path for name in journal["stale"] if name in present)
        for start in range(0, len(moves) - 1, _MOVES_PER_RENEWAL):
            renew()
            _move(output, moves[:-1][start : start + _MOVES_PER_RENEWAL])
        renew()
        _move(output, moves[-1:])
    for name in journal["stale"]:
        while name := posixpath.dirname(name):
            storage.prune(storage.join(output, name))
    storage.delete_tree(storage.join(output, layout.WORK, journal["run"]))
    storage.delete([path])
    storage.prune(storage.join(output, layout.WORK))


def _move(output: str, moves: Sequence[tuple[str, str]]) -> None:
    storage.move({storage.join(output, old): storage.join(output, new) for old, new in moves})
