"""Claims a folder for a run's unfinished files, and clears away those of dead runs."""

import contextlib
import glob
import os
import re
import time
from collections.abc import Collection, Iterator

from pipeline.errors import is_interrupt
from pipeline.output import layout
from pipeline.output.publish import locks, swap
from pipeline.output.publish.staging import Staging
from pipeline.runtime import held_folders, storage

ABANDONED_AFTER_SECONDS = 24 * 3600


def new_run(*, held: bool) -> str:
    """Names a run. A `held` one has a launcher that locks its local folders while it lives."""
    return f"{'held' if held else 'run'}-{os.urandom(6).hex()}"


def recover(output: str, *, spare_checkpoints: bool = False) -> None:
    """Finishes a swap that was cut short, and removes what dead runs have left."""
    work = storage.join(output, layout.WORK)
    if os.path.isdir(work) or storage.tree(work):
        with locks.exclusive(output) as renew:
            swap.finish(output, renew)
            # A journal is written under this lock, so any draft of one is a dead run's.
            storage.delete(glob.glob(glob.escape(storage.join(output, swap.JOURNAL)) + ".*.draft"))
            sweep(work, checkpoints_by_run(output) if spare_checkpoints else ())


def checkpoints_by_run(output: str) -> dict[str, dict[str, str]]:
    """Returns the paths of the checkpoints at an output, by run and then by checkpoint name."""
    by_run: dict[str, dict[str, str]] = {}
    for path, file in storage.tree(storage.join(output, layout.WORK)).items():
        run, *rest = path.split("/")
        if len(rest) == 2 and rest[0] == layout.CHECKPOINTS and not path.endswith(".draft"):
            by_run.setdefault(run, {})[rest[1]] = file.path
    return by_run


class Claim:
    """A run's hold on its folders."""

    is_left = False

    def leave(self) -> None:
        """Keeps the folders as they are, for a later run or a job that is still running."""
        self.is_left = True


@contextlib.contextmanager
def claimed(staging: Staging, scratch: str) -> Iterator[Claim]:
    """Holds a run's folders, and then removes all but the rejects of a run that failed.

    An interrupted run that has checkpoints keeps everything, for the next one to resume from.
    """
    output = staging.output
    existed = not storage.is_local(output) or os.path.exists(output)
    with contextlib.ExitStack() as stack:
        with locks.exclusive(output):
            stack.enter_context(_held(staging.folder))
        if not scratch.startswith(staging.folder):
            sweep(os.path.dirname(scratch), checkpoints_by_run(output))
            stack.enter_context(_held(scratch))
        claim = Claim()
        try:
            yield claim
        except BaseException as error:
            if is_interrupt(error) and staging.run in checkpoints_by_run(output):
                storage.seal(scratch)
                storage.seal(staging.folder)
                claim.leave()
            raise
        finally:
            if not claim.is_left:
                _release(staging, scratch)
                if not existed:
                    storage.prune(output)


def sweep_all(output: str, scratch: str) -> None:
    """Removes what dead runs have left at an output and beside a scratch folder."""
    recover(output)
    if not scratch.startswith(storage.join(output, layout.WORK)):
        sweep(os.path.dirname(scratch))


def sweep(parent: str, excluded: Collection[str] = ()) -> None:
    """Removes the folders of dead runs, except for the runs named in `excluded`.

    A run is dead if its launcher has died, or if it has written nothing for a long time.
    """
    names = os.listdir(parent) if os.path.isdir(parent) else storage.tree(parent)
    for run in {name.split("/")[0] for name in names}.difference(excluded):
        if re.fullmatch(r"(held|run)-[0-9a-f]{12}", run) and _is_dead(storage.join(parent, run)):
            storage.delete_tree(storage.join(parent, run))
    storage.prune(parent)


def _release(staging: Staging, scratch: str) -> None:
    storage.seal(scratch)
    storage.delete_tree(scratch)
    with locks.exclusive(staging.output):
        storage.seal(staging.folder)
        if not storage.exists(storage.join(staging.output, swap.JOURNAL)):
            _clear(staging.folder)


def _is_dead(folder: str) -> bool:
    if storage.is_local(folder) and os.path.basename(folder).startswith("held"):
        with contextlib.suppress(OSError), held_folders.held(folder, wait=False):
            return True
        return False
    times = [file.modified for file in storage.tree(folder).values()]
    return bool(times) and time.time() - max(times) > ABANDONED_AFTER_SECONDS


def _held(folder: str) -> contextlib.AbstractContextManager[None]:
    if not storage.is_local(folder):
        return contextlib.nullcontext()
    os.makedirs(folder, exist_ok=True)
    return held_folders.held(folder)


def _clear(folder: str) -> None:
    files = storage.tree(folder)
    if any(name.startswith(f"{layout.REJECTED}/") for name in files):
        storage.delete(
            file.path for name, file in files.items() if not name.startswith(layout.REJECTED)
        )
    else:
        storage.delete_tree(folder)
        storage.prune(os.path.dirname(folder))
