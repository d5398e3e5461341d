"""Runners repeat steps, also ones that have half or wholly succeeded."""

import contextlib
import gzip
import inspect
import itertools
import threading

from pipeline import job, storage
from pipeline.output import verification
from pipeline.stages import copies, exchange, fit, parse, read, shuffle, split, write
from tests.harness import TABLE_FEATURES, TINY, mill, table_text

STEPS = [
    "blocks",
    "parse",
    "cut",
    "settle",
    "assign",
    "sort",
    "fit_tokens",
    "trace",
    "write",
    "commit",
]


class Crash(Exception):
    pass


def test_every_writing_step_may_fail_half_way_and_then_run_twice(tmp_path, monkeypatch):
    text = table_text(150) + "1,u,2024-01-01,bad,w,no\n" + "0,u,2024-01-01,1,w,no\n" * 3
    files = {"a.csv.gz": gzip.compress(text.encode())}
    config = {"features": TABLE_FEATURES, "label": "y", "dedupe": True, "sizes": TINY}
    calm = mill(tmp_path, files, **config)

    attempt, crashed, create, move = threading.local(), set(), storage.create, storage.move

    @contextlib.contextmanager
    def failing_create(path):
        with create(path) as file:
            if getattr(attempt, "doomed", None) not in (None, "commit"):
                file.write(b"half")
                raise Crash
            yield file

    def failing_move(targets):
        if getattr(attempt, "doomed", None):
            move(dict(itertools.islice(targets.items(), len(targets) // 2)))
            raise Crash
        move(targets)

    def repeated(function):
        def call(*arguments):
            result = function(*arguments)
            return list(result) if inspect.isgenerator(result) else result

        def step(*arguments):
            attempt.doomed = function.__name__
            try:
                call(*arguments)
            except Crash:
                crashed.add(function.__name__)
            attempt.doomed = None
            call(*arguments)
            return call(*arguments)

        # Beam pickles a step by its name, and must find this very object under it.
        step.__name__, step.__module__ = function.__name__, "tests.test_retries"
        step.__qualname__ = f"repeated_{function.__name__}"
        monkeypatch.setitem(globals(), step.__qualname__, step)
        return step

    homes = [read, parse, exchange, copies, split, shuffle, fit, job, write, job]
    for home, name in zip(homes, STEPS, strict=True):
        monkeypatch.setattr(home, name, repeated(getattr(home, name)))
    monkeypatch.setattr(storage, "create", failing_create)
    monkeypatch.setattr(storage, "move", failing_move)
    stormy = mill(tmp_path, files, **config)

    assert crashed == set(STEPS)
    assert stormy.checksums == calm.checksums
    assert stormy.manifest["rows"] == calm.manifest["rows"]
    assert len(stormy.rejects) == 1
    assert storage.tree(str(stormy.path)).keys() == storage.tree(str(calm.path)).keys()
    assert not list(verification.faults(str(stormy.path)))
