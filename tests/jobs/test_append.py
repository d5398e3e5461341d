"""`--append`, against one run over all files with the same graph."""

import json
import os
import shutil

import numpy as np
import pytest

import pipeline
from pipeline.errors import ConfigError, DataError
from pipeline.launch import launcher
from pipeline.output import verification
from pipeline.output.publish import swap
from pipeline.runtime import storage
from pipeline.runtime.runners import Runner
from tests.harness import (
    ALL_TRAIN,
    ROOT,
    TABLE_FEATURES,
    TINY,
    Output,
    checksums,
    configured,
    run_job,
    table_text,
    write,
)
from tests.jobs.test_runners import on_flink
from tests.pretrained import as_jsonl
from tests.steps import Steps

CONFIG = {"features": TABLE_FEATURES, "label": "y", "dedupe": True}
HEADER, *LINES = table_text(500).splitlines(keepends=True)
FIRST = HEADER + "".join(LINES[:300]) + "too,short\n"
SECOND = HEADER + "".join(LINES[290:]) + LINES[-1] + "too,short\n"


def counts_of(manifest):
    splits = {
        name: {key: one for key, one in split.items() if key != "shards"}
        for name, split in manifest["splits"].items()
    }
    return manifest["rows"], splits, manifest["label"], manifest["features"], manifest.get("joins")


def assert_equals_one_run(tmp_path, output, **config):
    whole = Steps(tmp_path, transform_from=str(output.path), **config).output()
    for split in whole.manifest["splits"]:
        assert sorted(output.records(split)) == sorted(whole.records(split))
    assert counts_of(output.manifest) == counts_of(whole.manifest)
    assert not list(verification.faults(str(output.path)))


@pytest.fixture
def built(tmp_path):
    """The input's folder with a second file, and the output of its first."""
    source = write(tmp_path, FIRST)
    output = Steps(tmp_path, source, **CONFIG).output()
    (source / "b.csv").write_text(SECOND)
    return source, output


def test_new_rows_are_added_and_nothing_else_changes(tmp_path, built, run):
    source, output = built
    before, reader = (
        storage.tree(str(output.path)),
        iter(pipeline.Dataset(output.path).numpy("train")),
    )
    first, old_train = next(reader), output.counts["train"]
    status, out, _ = run("run", "--append", "--output", output.path)
    assert status == 0 and "Appended 200 rows of 1 new file. In all:\nRead 513 rows" in out
    assert len([first, *reader]) == old_train

    after = storage.tree(str(output.path))
    rewritten = {
        "manifest.json",
        "report.html",
        "config.yaml",
        "input_files.jsonl",
        "row_samples.jsonl",
    }
    removed = {"dataset_info.json", "features.json"}
    assert {name for name in before if after.get(name) != before[name]} == rewritten | removed
    assert_equals_one_run(tmp_path, output, files=source, dedupe=True)
    assert [(os.path.basename(row["file"]), row["line"]) for row in output.rejects] == [
        ("a.csv", 302),
        ("b.csv", 213),
    ]
    assert "<tr><td>written<td>500" in (output.path / "report.html").read_text()

    status, out, _ = run("run", "--append", "--input", source, "--output", output.path)
    assert status == 0 and "nothing to append" in out and storage.tree(str(output.path)) == after
    assert "--append` adds" in run("run", "--input", source, "--output", output.path)[2]


@pytest.mark.slow
def test_load_mixes_old_and_new_records_and_deals_them_evenly(tmp_path):
    config = {"features": {"n": "keep"}, "split": ALL_TRAIN, "append": True, "to": tmp_path / "out"}
    for start, stop in (0, 90_000), (90_000, 100_000):
        run_job(tmp_path, "n\n" + "\n".join(map(str, range(start, stop))), **config)
    data = pipeline.Dataset(tmp_path / "out")
    epoch = np.concatenate([batch["n"] for batch in data.numpy("train", 4096)])
    assert sorted(epoch) == list(range(100_000))
    assert all(0.08 < share < 0.12 for share in (epoch >= 90_000).reshape(10, -1).mean(axis=1)[:9])
    parts = [
        np.concatenate([one["n"] for one in data.numpy("train", 4096, worker=(n, 2))])
        for n in (0, 1)
    ]
    assert list(map(len, parts)) == [50_000] * 2 and sorted(np.concatenate(parts)) == sorted(epoch)


@pytest.mark.slow
def test_a_file_that_is_saved_otherwise_is_read_and_drift_is_reported(tmp_path, built):
    lines = [line.strip().split(",") for line in LINES[300:]]
    text = "".join(
        f"{n};{user};{day};{float(x) + 9};{word};{y};1\n" for n, user, day, x, word, y in lines
    )
    output = run_job(tmp_path, "ID;User;Day;X;Word;Y;More\n" + text, to=built[1].path, append=True)
    assert output.manifest["rows"]["written"] == 500
    assert "x" in output.noticed("drift") and output.noticed("extra_columns") == ["More"]
    assert (output.path / "config.yaml").read_text().count(str(tmp_path)) == 2


@pytest.mark.slow
def test_files_that_are_split_already_count_leaks_across_appends(tmp_path):
    folder = write(tmp_path, {"train/a.csv": FIRST, "test/a.csv": HEADER + "".join(LINES[295:400])})
    config = {"input": {"files": {name: str(folder / name) for name in ("train", "test")}}}
    options = {
        "to": tmp_path / "out",
        "append": True,
        "sizes": TINY,
        **CONFIG,
        "dedupe": False,
        "checks": {"allow": {"shared_rows": True}},
        **config,
    }
    assert "5 of 105 rows of 'test' also occur" in run_job(tmp_path, **options).warnings
    (folder / "train/b.csv").write_text(HEADER + "".join(LINES[390:450]))
    run_job(tmp_path, **options)
    (folder / "test/b.csv").write_text(HEADER + "".join(LINES[448:]))
    output = run_job(tmp_path, **options)
    assert [one[:9] for one in output.manifest["warnings"] if "also occur" in one] == ["17 of 157"]
    assert_equals_one_run(tmp_path, output, **config)


@pytest.mark.slow
def test_texts_side_tables_and_partitions_are_appended(tmp_path, gpt):
    rows = [{"k": n % 3, "text": "a b " * n, "y": "ab"[n % 2]} for n in range(1, 40)]
    folder = write(tmp_path, {"day=1/a.jsonl": as_jsonl(rows[:20])["a.jsonl"]})
    side = write(tmp_path, "k,size\n1,3\n2,4\n")
    text = {"op": "tokens", "pretrained": gpt, "max_length": 9, "pieces": True}
    config = {
        "features": {"text": text, "size": "z_score", "day": "keep"},
        "label": "y",
        "split": {"key": "text"},
    }
    output = run_job(tmp_path, folder, join={"files": str(side), "key": "k"}, **config)
    (folder / "day=2").mkdir()
    (folder / "day=2/a.jsonl").write_text(as_jsonl(rows[20:])["a.jsonl"])
    run_job(tmp_path, folder / "day=2", to=output.path, append=True, **config)
    assert_equals_one_run(tmp_path, output, files=folder)

    (folder / "day=2/b.jsonl").write_text(as_jsonl(rows)["a.jsonl"])
    (side / "b.csv").write_text("k,size\n0,5\n")
    with pytest.raises(DataError, match=r"b\.csv is new or changed in a side table"):
        run_job(tmp_path, folder, to=output.path, append=True)


@pytest.mark.slow
def test_what_would_make_the_output_untrue_is_refused(tmp_path, built):
    source, output = built
    before = output.manifest

    def refused(kind, message, files=source, **config):
        with pytest.raises(kind, match=message):
            run_job(tmp_path, files, to=output.path, append=True, **config)

    refused(
        ConfigError,
        r"`features\.x\.op` does not go with",
        features=TABLE_FEATURES | {"x": "min_max"},
    )
    refused(
        ConfigError, r"`features\.word` does not go with", features={"id": "keep", "x": "z_score"}
    )
    refused(ConfigError, r"`split\.seed` does not go with", split={"seed": 1})
    refused(ConfigError, "`dedupe` does not go with", dedupe=False)
    refused(
        ConfigError, r"`input\.files` does not go", None, input={"files": {"train": str(source)}}
    )
    refused(ConfigError, r"`input\.decimal` does not go with", input={"decimal": ","})
    refused(ConfigError, "not both", overwrite=True)
    refused(pipeline.Error, "'y'", "id,user,day,x,word\n1,u,2024-01-01,1,w\n")
    (source / "a.csv").write_text(FIRST + LINES[-1])
    refused(DataError, r"a\.csv has changed since")
    assert output.manifest == before


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"split": {"method": "random"}}, "depends on all rows"),
        ({"split": {"method": "stratified"}}, "depends on all rows"),
        ({"split": {"method": "time", "column": "day"}}, "depends on all rows"),
        (
            {"split": {"method": "last", "key": "user", "column": "day"}},
            "would move a key's old rows",
        ),
        ({"group": {"by": "user"}}, "rows in both old and new files"),
        (
            {
                "history": {"n": {"by": "user", "order_by": "id", "aggregate": "count"}},
                "features": {"n": "keep"},
            },
            "may hold old ones",
        ),
        ({"input": {"limit": 99}}, "only the first rows"),
    ],
)
def test_a_config_whose_rows_depend_on_each_other_is_refused_from_the_start(
    tmp_path, config, reason
):
    with pytest.raises(ConfigError, match=f"Cannot append to .*{reason}"):
        run_job(tmp_path, FIRST, append=True, **CONFIG | config)


@pytest.mark.slow
def test_an_output_with_an_exact_split_or_of_an_earlier_release_is_refused(tmp_path):
    exact = Steps(tmp_path, FIRST, split={"method": "random"}).output().path
    earlier = shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "old")
    for folder, message in (exact, "depends on all rows"), (earlier, "keeps no list of its input"):
        with pytest.raises(ConfigError, match=message):
            run_job(tmp_path, SECOND, to=folder, append=True)


@pytest.mark.slow
def test_of_two_appends_at_once_the_later_adds_nothing(tmp_path, built):
    settings, runner = configured(tmp_path, built[0], {}), Runner.from_flags([])
    first, second = (
        launcher.Launch.of(settings, str(built[1].path), runner, overwrite=False, append=True)
        for _ in "12"
    )
    first.run()
    with pytest.raises(DataError, match="Another run has changed"):
        second.run()
    assert_equals_one_run(tmp_path, built[1], files=built[0], dedupe=True)


@pytest.mark.slow
def test_an_object_store_and_a_disk_get_the_same_shards(tmp_path, store, built):
    options = {
        "input": {"files": f"{store.root}/in"},
        "flags": store.flags,
        "append": True,
        **CONFIG,
    }
    for name, text in {"a.csv": FIRST, "b.csv": SECOND}.items():
        storage.write(f"{store.root}/in/{name}", text.encode())
        run_job(tmp_path, to=f"{store.root}/out", **options)
    assert not list(verification.faults(f"{store.root}/out"))
    remote = checksums(swap.current(f"{store.root}/out").as_dict())
    assert remote == run_job(tmp_path, built[0], to=built[1].path, append=True).checksums


@pytest.mark.slow
def test_flink_appends_the_same_shards(tmp_path, built):
    source, output = built
    shutil.copytree(output.path, tmp_path / "out")
    on_flink(tmp_path, CONFIG | {"input": {"files": str(source)}}, "--append")
    local = run_job(tmp_path, source, to=output.path, append=True)
    assert Output(tmp_path / "out").checksums == local.checksums


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", [HEADER + "".join(LINES[:200]), HEADER], ids=["duplicates", "no rows"]
)
def test_a_file_that_adds_no_row_is_counted_and_seen(tmp_path, built, run, text):
    source, output = built
    (source / "b.csv").write_text(text)
    before = output.checksums
    assert "Appended 0 rows" in run("run", "--append", "--output", output.path)[1]
    assert "nothing to append" in run("run", "--append", "--output", output.path)[1]
    assert output.checksums == before
    assert_equals_one_run(tmp_path, output, files=source, dedupe=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "suffixes"),
    [
        ({"files": "*.csv", "delimiter": "tab", "header": True}, ["csv"]),
        (
            {"files": {"t": "*.en", "u": "*.de"}, "format": "parallel_text", "skip_rows": 1},
            ["en", "de"],
        ),
    ],
)
def test_new_files_are_read_with_the_outputs_options(tmp_path, run, options, suffixes):
    def add(name):
        for suffix in suffixes:
            (tmp_path / f"{name}.{suffix}").write_text(f"t\n{name},1\n{name},2\n")

    add("a")
    config = {"input": options, "features": {"t": "keep"}, "split": ALL_TRAIN}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    output = Output(tmp_path / "out")
    pipeline.build(tmp_path / "config.yaml", output.path)
    add("b")
    assert run("run", "--append", "--output", output.path)[0] == 0
    assert sorted(output.stored()["t"]) == [b"a,1", b"a,2", b"b,1", b"b,2"]
