"""Runs that are killed, and the runs after them."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from pipeline.output import verification
from pipeline.output.publish import swap
from pipeline.runtime import storage
from pipeline.runtime.exchange import Sizes
from pipeline.write import shards
from tests.harness import ROOT, TABLE_FEATURES, Output, run_job, table_text, write

ONE_WORKER = ["--direct_num_workers=1"]
CONFIG = {
    "features": TABLE_FEATURES,
    "label": "y",
    "dedupe": ["id"],
    "output": {"num_shards": 3},
    "sizes": Sizes(block_bytes=4000, bucket_bytes=4000),
}
OLD, NEW = table_text(200) + "too,short\n", table_text(260, seed=1)


def states_left_by_kills(folder, job, monkeypatch):
    """Runs a job, and copies the folder as it is before each change that the job makes to it."""
    states = []

    def watched(change):
        def call(*arguments):
            states.append(shutil.copytree(folder, f"{folder}-{len(states)}", copy_function=os.link))
            return change(*arguments)

        return call

    with monkeypatch.context() as patch:
        for name in "replace", "unlink":
            patch.setattr(os, name, watched(getattr(os, name)))
        patch.setattr(shutil, "rmtree", lambda path, **_: subprocess.run(["rm", "-rf", path]))
        patch.setattr(
            "pipeline.output.checkpoints.checkpoint.ThreadPoolExecutor.map",
            lambda _, *given: map(*given),
        )
        job()
    return states


def but_for_its_run(manifest):
    """A SavedModel's bytes differ from trace to trace."""
    return {key: one for key, one in manifest.items() if key not in ("run", "files")}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["build", "cached", "append"])
def test_a_kill_at_any_moment_leaves_the_output_whole_or_absent_and_changes_no_byte(
    tmp_path, monkeypatch, kind
):
    source, folder = write(tmp_path, OLD), tmp_path / "work"
    folder.mkdir()
    options = {"cache": folder / "cache" if kind == "cached" else None, "append": kind == "append"}

    def job():
        return run_job(tmp_path, source, to=folder / "out", flags=ONE_WORKER, **options, **CONFIG)

    if kind == "append":
        job()
        (source / "b.csv").write_text(NEW)
    states = states_left_by_kills(folder, job, monkeypatch)
    expected, notes = but_for_its_run(Output(folder / "out").manifest), []
    stretches = [
        states[start * len(states) // 14 : (start + 1) * len(states) // 14] for start in range(14)
    ]
    for state in map(random.Random(0).choice, stretches):
        shutil.rmtree(folder)
        os.rename(state, folder)
        if swap.current(str(folder / "out")):
            assert not list(verification.faults(str(folder / "out")))
        output = job()
        assert but_for_its_run(output.manifest) == expected
        assert not list(verification.faults(str(output.path)))
        assert not (output.path / ".recordmill").exists()
        notes.append(output.notes)
    assert not notes[0] and any("the fitted graph" in one for one in notes)


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """Runs a job that is interrupted after four shards. Returns what runs it again."""
    source, framed, calls = write(tmp_path, OLD), shards._framed, []

    def counted(*arguments):
        calls.append(arguments[0].shard.path)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return framed(*arguments)

    def job(**changes):
        return run_job(tmp_path, source, to=tmp_path / "out", flags=ONE_WORKER, **CONFIG | changes)

    monkeypatch.setattr(shards, "_framed", counted)
    with pytest.raises(RuntimeError, match="KeyboardInterrupt"):
        job()
    job.calls, job.source = calls, source
    return job


def test_finished_shards_are_kept_and_a_damaged_one_is_written_again(tmp_path, interrupted):
    finished = interrupted.calls[:4]
    [damaged] = tmp_path.glob(f"out/.recordmill/*/attempt.*/{finished[0]}")
    damaged.write_bytes(damaged.read_bytes()[::-1])
    output = interrupted()
    assert (
        "Resuming an unfinished run. It keeps the parsed and shuffled rows, the fitted"
        in output.notes
    )
    assert set(interrupted.calls[5:]) == set(output.checksums) - set(finished[1:])
    assert output.checksums == run_job(tmp_path, interrupted.source, **CONFIG).checksums
    assert [row["line"] for row in output.rejects] == [202]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"output": {"num_shards": 2}}, "the fitted graph, and 0 of 200"),
        ({"features": {**TABLE_FEATURES, "x": "min_max"}}, "the parsed and shuffled rows."),
        ({"features": {**TABLE_FEATURES, "user": "vocabulary"}}, ""),
        ({"seed": 1}, ""),
    ],
)
def test_another_config_keeps_only_the_stages_that_it_shares(tmp_path, interrupted, change, kept):
    output = interrupted(**change)
    assert kept in output.notes and bool(kept) == bool(output.notes)
    assert output.checksums == run_job(tmp_path, interrupted.source, **CONFIG | change).checksums
    assert not storage.tree(str(output.path / ".recordmill"))


@pytest.mark.slow
def test_the_command_resumes_after_sigkill(tmp_path):
    source = write(tmp_path, table_text(3000))
    command = [
        sys.executable,
        "-m",
        "pipeline.run",
        "--input",
        source,
        "--output",
        tmp_path / "out",
    ]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(
            tmp_path.glob("out/.recordmill/*/checkpoints/prepare")
        ):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "Resuming an unfinished run" in result.stderr and "Reading" not in result.stderr
    assert Output(tmp_path / "out").checksums == run_job(tmp_path, source).checksums
