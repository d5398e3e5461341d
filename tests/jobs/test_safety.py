"""Whole or absent: overwrites, crashes, retries and rival runs."""

import errno
import threading
from pathlib import Path

import pytest

from pipeline.errors import ConfigError, DataError
from pipeline.launch import launcher
from pipeline.output import verification
from pipeline.runtime import storage
from pipeline.runtime.runners import Runner
from tests.harness import ALL_TRAIN, Output, configured, run_job, write

TEN = "x\n" + "".join(f"{x}\n" for x in range(10))


def shards(tmp_path, count, **more):
    config = {"features": {"x": "keep"}, "split": ALL_TRAIN, "output": {"num_shards": count}}
    return run_job(tmp_path, TEN, to=tmp_path / "out", **config, **more)


def contents(folder):
    return {name: storage.read(file.path) for name, file in storage.tree(str(folder)).items()}


def test_overwrite_leaves_exactly_the_new_shards_and_the_users_files(tmp_path):
    output = shards(tmp_path, 4)
    (output.path / "notes.txt").write_text("mine")
    before = contents(output.path)
    with pytest.raises(ConfigError, match="--overwrite"):
        shards(tmp_path, 2)
    assert contents(output.path) == before
    for count in 2, 12:
        shards(tmp_path, count, overwrite=True)
        names = [f"train/data.tfrecords-{index:05}-of-{count:05}" for index in range(count)]
        assert list(output.checksums) == names
        assert sorted(f"train/{path.name}" for path in output.path.glob("train/*")) == names
        assert sorted(output.stored()["x"]) == list(range(10))
    assert (output.path / "notes.txt").read_text() == "mine"
    assert not (output.path / ".recordmill").exists()


def test_overwrite_never_replaces_a_file_that_we_did_not_write(tmp_path):
    folder = write(tmp_path, {"config.yaml": "mine"})
    with pytest.raises(ConfigError, match=r"config\.yaml is in the way"):
        run_job(tmp_path, TEN, to=folder, overwrite=True)
    assert contents(folder) == {"config.yaml": b"mine"}


def test_a_rerun_does_no_work_until_the_input_changes(tmp_path):
    source = write(tmp_path, TEN)
    output = run_job(tmp_path, source)
    before = storage.tree(str(output.path))
    run_job(tmp_path, source, to=output.path)
    assert storage.tree(str(output.path)) == before
    (source / "a.csv").write_text(TEN + "11\n")
    with pytest.raises(ConfigError, match="another input, config"):
        run_job(tmp_path, source, to=output.path)


def test_too_many_rejects_fail_the_run_and_are_kept_until_the_next(tmp_path):
    config = {"files": "x,y\n1,2\nabc,3\n4\n5,6,7\n", "columns": {"x": "float"}, "split": ALL_TRAIN}
    with pytest.raises(
        DataError, match=r"(?s)3 of 4 rows.*commonest.*line 3.*abc,3.*max_rej"
    ) as error:
        run_job(tmp_path, to=tmp_path / "out", **config)
    [kept] = storage.tree(str(tmp_path / "out")).values()
    assert str(Path(kept.path).parent) in str(error.value)
    assert len(storage.read(kept.path).splitlines()) == 3

    output = run_job(tmp_path, to=tmp_path / "out", input={"max_rejected": 0.8}, **config)
    assert output.counts == {"train": 1} and not storage.exists(kept.path)
    assert [(row["line"], row["text"]) for row in output.rejects] == [
        (3, "abc,3"),
        (4, "4"),
        (5, "5,6,7"),
    ]
    assert output.rejects[0]["file"].endswith("a.csv")


def test_a_full_disk_is_one_line_and_leaves_the_earlier_output(tmp_path, monkeypatch):
    before = contents(shards(tmp_path, 2).path)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pipeline.records.tfrecord.frame", full)
    with pytest.raises(
        DataError, match=r"^The storage failed: .*No space left on device: '.*/out/.*'$"
    ):
        shards(tmp_path, 3, overwrite=True)
    assert contents(tmp_path / "out") == before


def test_of_two_rival_runs_one_wins_whole(tmp_path):
    jobs = [
        launcher.Launch.of(
            configured(tmp_path, text, {}),
            str(tmp_path / "out"),
            Runner.from_flags([]),
            overwrite=False,
        )
        for text in ("x\n1\n5\n9\n", "y\n1\n5\n9\n")
    ]
    outcomes = []

    def run(job):
        try:
            outcomes.append(list(job.run().features))
        except ConfigError:
            outcomes.append(None)

    threads = [threading.Thread(target=run, args=[job]) for job in jobs]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert sorted(outcomes, key=bool) == [None, list(Output(tmp_path / "out").manifest["features"])]
    assert not list(verification.faults(str(tmp_path / "out")))


def test_the_later_of_two_equal_runs_finds_the_output_up_to_date(tmp_path):
    settings, output = configured(tmp_path, TEN, {}), tmp_path / "out"
    first, second = (
        launcher.Launch.of(settings, str(output), Runner.from_flags([]), overwrite=False)
        for _ in "12"
    )
    manifest = first.run()
    assert second.run() == manifest and not second.wrote(manifest)
    assert second.verdict_on("It") == "It is up to date."
    assert not (output / ".recordmill").exists()
