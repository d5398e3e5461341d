"""Runners repeat steps, also ones that have half or wholly succeeded."""

import contextlib
import gzip
import importlib
import itertools
import threading
from collections.abc import Iterator

from pipeline.output import verification
from pipeline.runtime import storage
from tests.harness import TABLE_FEATURES, TINY, run_job, table_text

WRITING_STEPS = {
    "pipeline.prepare.reading.read": ["blocks"],
    "pipeline.prepare.reading.parse": ["parse"],
    "pipeline.runtime.exchange": ["cut"],
    "pipeline.prepare.duplicates": ["apply_replies"],
    "pipeline.prepare.splitting.split": ["assign"],
    "pipeline.prepare.shuffling.shuffle": ["sort"],
    "pipeline.fit.analyze": ["fit"],
    "pipeline.fit.stage": ["trace"],
    "pipeline.write.shards": ["encode", "join"],
    "pipeline.write.finish": ["stage_serving"],
    "pipeline.write.stage": ["commit"],
}


class Crash(Exception):
    pass


def retry_steps(monkeypatch, chosen=lambda name: True):
    """Makes steps crash at their first write, and then run twice. Returns those that crashed."""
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

    def listed(values):
        return list(values) if isinstance(values, Iterator) else values

    def repeated(function):
        def step(first, *others):
            first, attempt.doomed = listed(first), function.__name__
            try:
                listed(function(first, *others))
            except Crash:
                crashed.add(function.__name__)
            attempt.doomed = None
            listed(function(first, *others))
            return listed(function(first, *others))

        # Beam pickles a step by its name, and must find this very object under it.
        step.__name__, step.__module__ = function.__name__, __name__
        step.__qualname__ = f"repeated_{function.__name__}"
        monkeypatch.setitem(globals(), step.__qualname__, step)
        return step

    for path, names in WRITING_STEPS.items():
        module = importlib.import_module(path)
        for name in filter(chosen, names):
            monkeypatch.setattr(module, name, repeated(getattr(module, name)))
    monkeypatch.setattr(storage, "create", failing_create)
    monkeypatch.setattr(storage, "move", failing_move)
    return crashed


def test_every_writing_step_may_fail_half_way_and_then_run_twice(tmp_path, monkeypatch):
    text = table_text(150) + "1,u,2024-01-01,bad,w,no\n" + "0,u,2024-01-01,1,w,no\n" * 3
    files = {"a.csv.gz": gzip.compress(text.encode())}
    config = {"features": TABLE_FEATURES, "label": "y", "dedupe": True, "sizes": TINY}
    calm = run_job(tmp_path, files, output={"num_shards": 1}, **config)
    crashed = retry_steps(monkeypatch)
    flags = [f"--temp_location={tmp_path}/tmp"]
    stormy = run_job(tmp_path, files, flags=flags, output={"num_shards": 1}, **config)

    assert crashed == set(itertools.chain(*WRITING_STEPS.values()))
    assert stormy.checksums == calm.checksums
    assert stormy.manifest["rows"] == calm.manifest["rows"]
    assert len(stormy.rejects) == 1
    assert storage.tree(str(stormy.path)).keys() == storage.tree(str(calm.path)).keys()
    assert not storage.tree(f"{tmp_path}/tmp")
    assert not list(verification.faults(str(stormy.path)))
