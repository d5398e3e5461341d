"""Whole or absent: overwrites, crashes, retries and rival runs."""

import errno
import itertools
import shutil
import threading
from pathlib import Path

import pytest

from pipeline import launch, storage
from pipeline.errors import ConfigError, DataError
from pipeline.output import locks, swap, verification, workspace
from pipeline.output.staging import Staging
from pipeline.runners import Runner
from tests.harness import ALL_TRAIN, TABLE_FEATURES, Output, configured, mill, table_text, write

TEN = "x\n" + "".join(f"{x}\n" for x in range(10))


def shards(tmp_path, count, **more):
    config = {"features": {"x": "keep"}, "split": ALL_TRAIN, "output": {"num_shards": count}}
    return mill(tmp_path, TEN, to=tmp_path / "out", **config, **more)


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
        mill(tmp_path, TEN, to=folder, overwrite=True)
    assert contents(folder) == {"config.yaml": b"mine"}


def test_a_rerun_does_no_work_until_the_input_changes(tmp_path):
    source = write(tmp_path, TEN)
    output = mill(tmp_path, source)
    before = storage.tree(str(output.path))
    mill(tmp_path, source, to=output.path)
    assert storage.tree(str(output.path)) == before
    (source / "a.csv").write_text(TEN + "11\n")
    with pytest.raises(ConfigError, match="another input or config"):
        mill(tmp_path, source, to=output.path)


def test_too_many_rejects_fail_the_run_and_are_kept_until_the_next(tmp_path):
    config = {"files": "x,y\n1,2\nabc,3\n4\n5,6,7\n", "columns": {"x": "float"}, "split": ALL_TRAIN}
    with pytest.raises(
        DataError, match=r"(?s)3 of 4 rows.*commonest.*line 3.*abc,3.*max_rej"
    ) as error:
        mill(tmp_path, to=tmp_path / "out", **config)
    [kept] = storage.tree(str(tmp_path / "out")).values()
    assert str(Path(kept.path).parent) in str(error.value)
    assert len(storage.read(kept.path).splitlines()) == 3

    output = mill(tmp_path, to=tmp_path / "out", input={"max_rejected": 0.8}, **config)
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
    with pytest.raises(DataError, match=r"^The storage failed: .*No space left on device$"):
        shards(tmp_path, 3, overwrite=True)
    assert contents(tmp_path / "out") == before


def test_of_two_rival_runs_one_wins_whole(tmp_path):
    jobs = [
        launch.prepare(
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
            outcomes.append(list(job.run()["features"]))
        except ConfigError:
            outcomes.append(None)

    threads = [threading.Thread(target=run, args=[job]) for job in jobs]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert sorted(outcomes, key=bool) == [None, list(Output(tmp_path / "out").manifest["features"])]
    assert not list(verification.faults(str(tmp_path / "out")))


class Killed(BaseException):
    pass


def publish(output, names, text):
    staging = Staging(output, workspace.new_run(held=False), overwrite=True)
    files = [staging.put(name, text) for name in names]
    listed = {file.path: {"bytes": file.size} for file in files}
    swap.publish(
        staging, {"format_version": 1, "run": staging.run, "splits": {}, "files": listed}, files
    )


def check_swap_survives_each_cut(root, monkeypatch):
    old, new = ["a/1", "a/2", "b"], ["a/2", "b", "c/3"]
    for cut in range(50):
        output, steps = f"{root}/{cut}", itertools.count()
        publish(output, old, b"old")

        def one_at_a_time(function, steps=steps, cut=cut):
            def cut_short(items):
                for item in list(items):
                    if "/leases/" not in item and next(steps) == cut:
                        raise Killed
                    function({item: items[item]} if isinstance(items, dict) else [item])

            return cut_short

        try:
            with monkeypatch.context() as patch:
                patch.setattr(storage, "move", one_at_a_time(storage.move))
                patch.setattr(storage, "delete", one_at_a_time(storage.delete))
                publish(output, new, b"new")
            return cut
        except Killed:
            pass
        if manifest := swap.current(output):
            found = {name: contents(output).get(name) for name in manifest["files"]}
            assert found in (dict.fromkeys(old, b"old"), dict.fromkeys(new, b"new"))
        workspace.recover(output)
        found = contents(output)
        assert found.pop("manifest.json") and found == dict.fromkeys(new, b"new")
    raise AssertionError("The swap never ends.")


def test_a_swap_cut_at_any_step_is_finished_by_the_next_run(tmp_path, monkeypatch):
    assert check_swap_survives_each_cut(tmp_path, monkeypatch) >= 7


@pytest.mark.slow
def test_so_is_one_on_object_storage(store, monkeypatch):
    assert check_swap_survives_each_cut(store.root, monkeypatch) >= 7


def test_a_lease_excludes_others_and_a_dead_one_expires(store, monkeypatch):
    order = []

    def rival():
        with locks.exclusive(store.root):
            order.append("rival")

    with locks.exclusive(store.root):
        (thread := threading.Thread(target=rival)).start()
        thread.join(1)
        order.append("holder")
    thread.join()
    assert order == ["holder", "rival"]
    storage.write(f"{store.root}/.recordmill/leases/dead", b"")
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.5)
    rival()
    assert not storage.tree(store.root)


def test_a_manifest_cannot_point_outside_its_folder(tmp_path):
    folder = write(
        tmp_path, {"manifest.json": '{"format_version": 1, "splits": {}, "files": {"../x": {}}}'}
    )
    with pytest.raises(DataError, match="outside its folder"):
        mill(tmp_path, TEN, to=folder, overwrite=True)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return mill(
        folder, table_text(100), features=TABLE_FEATURES, output={"compression": "gzip"}
    ).path


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def miscount(path):
    path.write_text(path.read_text().replace('"read": 100', '"read": 101'))


SHARD = "train/data.tfrecords-00000-of-00001.gz"


@pytest.mark.parametrize(
    ("path", "damage", "fault"),
    [
        (SHARD, flip, "has changed"),
        (SHARD, Path.unlink, "is missing"),
        ("train/data.tfrecords-00001-of-00002", Path.touch, "is a stray"),
        ("transform_fn/assets/word", flip, "has changed"),
        ("manifest.json", miscount, "do not add up"),
    ],
)
def test_verify_finds_damage(tmp_path, whole, path, damage, fault):
    copy = shutil.copytree(whole, tmp_path / "copy")
    assert not list(verification.faults(str(copy)))
    damage(copy / path)
    [found] = verification.faults(str(copy))
    assert fault in found
