import itertools
import threading

import pytest

from pipeline.errors import DataError
from pipeline.output import locks, swap, workspace
from pipeline.output.manifest import FileEntry
from pipeline.output.staging import Staging
from pipeline.runtime import storage
from tests.harness import ROOT, write

TEN = "x\n" + "".join(f"{x}\n" for x in range(10))


def contents(folder):
    return {name: storage.read(file.path) for name, file in storage.tree(str(folder)).items()}


RELEASED = swap.finished(str(ROOT / "tests/fixtures/format-1"))


class Killed(BaseException):
    pass


def publish(output, names, text):
    staging = Staging(output, workspace.new_run(held=False), overwrite=True)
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
        swap.check_replaceable(Staging(str(folder), "run", overwrite=True))
