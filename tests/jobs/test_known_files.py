"""A file is known by its content, whatever has become of its name, time or place."""

import dataclasses
import gzip
import json
import os
import shutil
import sys

import pytest

from pipeline.errors import ConfigError, DataError
from pipeline.runtime import storage
from pipeline.runtime.storage import gcs as gcs_store
from tests.harness import ALL_TRAIN, Output, run_job, write, zipped
from tests.tables import Stop

CONFIG = {"features": {"n": "keep"}, "split": ALL_TRAIN}


def rows(start, stop):
    return "n\n" + "".join(f"{n}\n" for n in range(start, stop))


def stored(path, name="n"):
    return sorted(Output(path).stored()[name])


@pytest.fixture
def project(tmp_path, run):
    """A folder with a config, whose `out` was built of `in/a.csv`. It has a way to run there."""
    folder = write(tmp_path, {"in/a.csv": rows(0, 30)})
    (folder / "config.yaml").write_text(json.dumps(CONFIG | {"input": {"files": "in"}}))

    def run_in(folder, *flags):
        return run("run", "--config", folder / "config.yaml", "--output", folder / "out", *flags)

    assert run_in(folder)[0] == 0
    return folder, run_in


def test_overwrite_stops_where_the_output_is_the_only_copy_of_some_rows(project):
    folder, run_in = project
    (folder / "in/a.csv").unlink()
    (folder / "in/b.csv").write_text(rows(30, 40))
    assert run_in(folder, "--append")[0] == 0
    status, _, errors = run_in(folder, "--overwrite")
    assert status == 1 and str(folder / "in/a.csv") in errors
    assert stored(folder / "out") == list(range(40))

    (folder / "in/restored.csv.gz").write_bytes(gzip.compress(rows(0, 30).encode()))
    assert run_in(folder, "--overwrite")[0] == 0
    assert stored(folder / "out") == list(range(40))


def compress(path):
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


CHANGES = {
    "rename": lambda path: path.rename(path.with_name("z.csv")),
    "copy": lambda path: shutil.copy(path, path.with_name("a (1).csv")),
    "compress": compress,
    "link": lambda path: path.with_name("latest.csv").hardlink_to(path),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_a_file_under_another_name_is_passed_over_with_a_note(project, change):
    folder, run_in = project
    CHANGES[change](folder / "in/a.csv")
    status, printed, _ = run_in(folder, "--append")
    assert status == 0 and "passed over" in printed and "nothing to append" in printed
    (folder / "in/b.csv").write_text(rows(30, 40))
    assert run_in(folder, "--append")[0] == 0
    assert stored(folder / "out") == list(range(40))


@pytest.mark.slow
def test_a_copied_project_with_touched_files_and_no_report_takes_appends(project, tmp_path):
    folder, run_in = project
    moved = shutil.copytree(folder, tmp_path / "moved", copy_function=shutil.copy)
    (moved / "out/report.html").unlink()
    (moved / "in/b.csv").write_text(rows(30, 40))
    assert run_in(moved, "--append")[0] == 0
    (moved / "in/b.csv").touch()
    assert "nothing to append" in run_in(moved, "--append")[1]
    assert stored(moved / "out") == list(range(40)) and (moved / "out/report.html").exists()


@pytest.mark.slow
def test_a_file_that_the_input_has_twice_stops_a_build_until_dedupe(tmp_path):
    files = {"sales.csv": rows(0, 30), "sales (1).csv": rows(0, 30)}
    stop = Stop(run_job, tmp_path, files, **CONFIG)
    assert stop.codes == ["copied_file"]
    assert stored(run_job(tmp_path, files, **stop.choices[0], **CONFIG).path) == list(range(30))


@pytest.mark.slow
def test_a_new_member_of_an_archive_is_appended(tmp_path):
    folder = write(tmp_path, {"a.zip": zipped({"a.csv": rows(0, 30)})})
    output = run_job(tmp_path, folder, **CONFIG)
    (folder / "a.zip").write_bytes(zipped({"0.csv": rows(30, 40), "a.csv": rows(0, 30)}))
    run_job(tmp_path, folder, to=output.path, append=True)
    assert stored(output.path) == list(range(40))


@pytest.mark.slow
def test_an_as_of_table_may_grow_and_an_append_may_find_no_new_file(tmp_path):
    folder = write(tmp_path, {"in/a.csv": "k,day\n1,2024-01-02\n"})
    (prices := folder / "prices.csv").write_text("k,day,price\n1,2024-01-01,5\n")
    config = {"join": {"files": str(prices), "key": "k", "as_of": "day"}, "split": ALL_TRAIN}
    config |= {"features": {"price": "keep"}, "to": tmp_path / "out", "append": True}
    for _ in "first", "again":
        run_job(tmp_path, folder / "in", **config)
    prices.write_text(prices.read_text() + "1,2024-02-01,7\n")
    (folder / "in/b.csv").write_text("k,day\n1,2024-02-02\n")
    assert stored(run_job(tmp_path, folder / "in", **config).path, "price") == [5, 7]


@pytest.mark.slow
def test_a_build_downloads_nothing_for_checksums_and_an_append_knows_the_objects(
    tmp_path, store, traffic
):
    padded = "n,text\n" + "".join(f"{n},{os.urandom(200).hex()}\n" for n in range(50_000))
    storage.write(f"{store.root}/in/a.csv", padded.encode())
    options = {"input": {"files": f"{store.root}/in"}, "flags": store.flags, "to": tmp_path / "out"}
    storage.write(f"{store.root}/in/b.csv", b"n,text\n50000,x\n")
    traffic.downloaded = 0
    run_job(
        tmp_path, columns={"n": "int"}, **options, **CONFIG | {"split": {**ALL_TRAIN, "key": "n"}}
    )
    # A plain file is read once to find where its records end, and once to parse them.
    assert traffic.downloaded < 2.5 * len(padded)
    storage.move({f"{store.root}/in/b.csv": f"{store.root}/in/renamed.csv"})
    storage.write(f"{store.root}/in/c.csv", b"n,text\n50001,x\n")
    assert stored(run_job(tmp_path, append=True, **options).path) == list(range(50_002))


@pytest.mark.slow
def test_a_new_storage_class_is_no_change(tmp_path, gcs, monkeypatch):
    options = {"input": {"files": f"{gcs.root}/in"}, "flags": gcs.flags, "to": tmp_path / "out"}
    storage.write(f"{gcs.root}/in/a.csv", rows(0, 30).encode())
    run_job(tmp_path, **options, **CONFIG)
    state_of = gcs_store._file
    monkeypatch.setattr(  # A lifecycle rule moves `updated`, and leaves the generation.
        gcs_store, "_file", lambda blob: dataclasses.replace(state_of(blob), modified=2e9)
    )
    storage.write(f"{gcs.root}/in/b.csv", rows(30, 40).encode())
    assert stored(run_job(tmp_path, append=True, **options).path) == list(range(40))


@pytest.mark.slow
def test_other_content_of_the_same_size_and_time_is_read_again(tmp_path):
    folder = write(tmp_path, rows(10, 40))
    options = {"to": tmp_path / "out", "cache": tmp_path / "cache", **CONFIG}
    run_job(tmp_path, folder, **options)
    status = (folder / "a.csv").stat()
    (folder / "a.csv").write_text(rows(50, 80))
    os.utime(folder / "a.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(ConfigError, match="--overwrite"):
        run_job(tmp_path, folder, **options)
    with pytest.raises(DataError, match="has changed since"):
        run_job(tmp_path, folder, to=tmp_path / "out", append=True)
    assert stored(run_job(tmp_path, folder, overwrite=True, **options).path) == list(range(50, 80))


@pytest.mark.slow
def test_an_edit_of_a_module_that_the_function_imports_from_elsewhere_is_seen(
    tmp_path, monkeypatch, request
):
    function = "import factors\ndef fn(raw):\n    return {'n': raw['n'] * factors.FACTOR}\n"
    folder = write(tmp_path, {"job/fn.py": function, "library/factors.py": "FACTOR = 2\n"})
    monkeypatch.syspath_prepend(folder / "library")
    request.addfinalizer(lambda: sys.modules.pop("factors", None))
    config = {"preprocessing_fn": f"{folder}/job/fn.py:fn", "split": ALL_TRAIN}
    source = write(tmp_path, rows(1, 4))
    output = run_job(tmp_path, source, **config)
    (folder / "library/factors.py").write_text("FACTOR = 30\n")
    with pytest.raises(ConfigError, match=r"factors\.py has changed"):
        run_job(tmp_path, source, to=output.path, **config)
    run_job(tmp_path, source, to=output.path, overwrite=True, **config)
    assert stored(output.path) == [30, 60, 90]


@pytest.mark.slow
@pytest.mark.parametrize("change", [*CHANGES, "move the project"])
def test_a_file_that_has_grown_is_not_appended_under_another_name(project, tmp_path, change):
    folder, run_in = project
    (grown := folder / "in/a.csv").write_text(rows(0, 40))
    if change in CHANGES:
        CHANGES[change](grown)
        if change == "copy":
            grown.write_text(rows(0, 30))
    else:
        folder = folder.rename(tmp_path / "moved")
    status, _, errors = run_in(folder, "--append")
    assert status == 1 and "a.csv" in errors
    assert stored(folder / "out") == list(range(30))


@pytest.mark.slow
def test_a_file_without_rows_is_the_start_of_no_other(project):
    folder, run_in = project
    for name, text in {"b.csv": rows(0, 0), "c.csv": rows(30, 40)}.items():
        (folder / "in" / name).write_text(text)
        assert run_in(folder, "--append")[0] == 0
    assert stored(folder / "out") == list(range(40))
