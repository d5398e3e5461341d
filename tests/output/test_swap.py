import itertools
import threading
import time
from contextlib import nullcontext

import pytest

from pipeline.errors import DataError
from pipeline.output.manifest import FileEntry
from pipeline.output.publish import locks, swap, workspace
from pipeline.output.publish.destination import NewOutput
from pipeline.output.publish.staging import Staging
from pipeline.runtime import storage
from tests.harness import ROOT, write

TEN = "x\n" + "".join(f"{x}\n" for x in range(10))


def contents(folder):
    return {name: storage.read(file.path) for name, file in storage.tree(str(folder)).items()}


RELEASED = swap.finished(str(ROOT / "tests/fixtures/format-1"))


class Killed(BaseException):
    pass


def publish(output, names, text):
    staging = NewOutput(output, workspace.new_run(held=False), overwrite=True)
    files = [staging.put(name, text) for name in names]
    listed = {file.path: FileEntry(bytes=file.size, sha256=file.sha256) for file in files}
    manifest = RELEASED.model_copy(update={"run": staging.run, "splits": {}, "files": listed})
    swap.publish(staging, manifest, files)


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
            found = {name: contents(output).get(name) for name in manifest.files}
            assert found in (dict.fromkeys(old, b"old"), dict.fromkeys(new, b"new"))
        workspace.recover(output)
        found = contents(output)
        assert found.pop("manifest.json") and found == dict.fromkeys(new, b"new")
    raise AssertionError("The swap never ends.")


def test_a_swap_cut_at_any_step_is_finished_by_the_next_run(tmp_path, monkeypatch):
    assert check_swap_survives_each_cut(tmp_path, monkeypatch) >= 7


@pytest.mark.slow
def test_a_swap_is_finished_on_object_storage(store, monkeypatch):
    assert check_swap_survives_each_cut(store.root, monkeypatch) >= 7


@pytest.mark.slow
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
    outside = RELEASED.model_copy(update={"files": {"../x": FileEntry(bytes=1, sha256="")}})
    folder = write(tmp_path, {"manifest.json": outside.dumps()})
    with pytest.raises(DataError, match="outside its folder"):
        swap.check_replaceable(NewOutput(str(folder), "run", overwrite=True))


def test_two_attempts_at_a_shard_do_not_share_a_file(any_store):
    staging = NewOutput(any_store.root, "run")
    first, second = (staging.put_pieces("train/shard", [data]) for data in (b"first", b"other"))
    assert [storage.read(one.location) for one in (first, second)] == [b"first", b"other"]


def test_a_staged_file_is_published_only_if_its_checksum_holds(any_store, monkeypatch):
    put = Staging.put

    def put_and_damage(staging, path, data):
        file = put(staging, path, data)
        if path == "a":
            time.sleep(1 if any_store.root.startswith("s3") else 0.01)  # S3 keeps whole seconds.
            storage.write(file.location, b"bad")
        return file

    monkeypatch.setattr(Staging, "put", put_and_damage)
    with pytest.raises(DataError, match="/a has vanished or changed"):
        publish(any_store.root, ["a"], b"new")
    assert not swap.current(any_store.root)


def test_the_lease_is_renewed_while_many_files_are_deleted(tmp_path, monkeypatch):
    publish(str(tmp_path), [f"old/{index}" for index in range(9)], b"old")
    events, delete = [], storage.delete
    monkeypatch.setattr(swap, "_DELETES_PER_RENEWAL", 2)
    monkeypatch.setattr(locks, "exclusive", lambda _: nullcontext(lambda: events.append("\n")))
    monkeypatch.setattr(storage, "delete", lambda paths: [delete(paths), events.extend(paths)])
    publish(str(tmp_path), ["new"], b"new")
    between_renewals = [stretch.count("/old/") for stretch in "".join(events).split("\n")]
    assert (sum(between_renewals), max(between_renewals)) == (9, 2)


def test_a_lease_is_renewed_by_time_and_not_by_steps(gcs, traffic, monkeypatch):
    with locks.exclusive(gcs.root) as renew:
        traffic.requests = 0
        for _ in range(100):
            renew()
        assert traffic.requests == 0
        later = time.time() + locks.LEASE_SECONDS / 2
        monkeypatch.setattr(time, "time", lambda: later)
        renew()
        assert traffic.requests > 0
