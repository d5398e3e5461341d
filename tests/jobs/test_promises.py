"""No lost row, no leak, and the same bytes."""

import gzip

import numpy as np
import pytest

from pipeline.runtime.exchange import Sizes
from tests.harness import APART, TABLE_FEATURES, TINY, run_job, table_text, write


@pytest.mark.parametrize("dedupe", [False, True])
def test_rows_add_up(tmp_path, dedupe):
    random = np.random.default_rng(1)
    kinds = random.choice(["good", "word", "short", "negative"], 300, p=[0.7, 0.1, 0.1, 0.1])
    numbers = random.integers(0, 150, 300)
    forms = {"good": "{0},1", "word": "{0},abc", "short": "{0}", "negative": "{0},-1"}
    lines = [forms[kind].format(number) for kind, number in zip(kinds, numbers, strict=True)]
    output = run_job(
        tmp_path,
        "\n".join(["id,x", *lines]),
        input={"max_rejected": 1},
        columns={"x": "float"},
        features={"id": "keep"},
        split={"key": "id"},
        filters=[{"column": "x", "min": 0}],
        dedupe=dedupe,
        sizes=TINY,
    )
    good = numbers[kinds == "good"].tolist()
    kept = sorted(set(good) if dedupe else good)
    assert len(set(good)) < len(good)
    bad_lines = (np.flatnonzero(np.isin(kinds, ["word", "short"])) + 2).tolist()
    assert sorted(np.concatenate([output.stored(name)["id"] for name in output.counts])) == kept
    assert [row["line"] for row in output.rejects] == bad_lines
    assert output.manifest["rows"] == {
        "read": 300,
        "written": len(kept),
        "rejected": len(bad_lines),
        "filtered": sum(kinds == "negative"),
        "duplicates": len(good) - len(kept),
    }


@pytest.mark.parametrize(("seed", "method"), enumerate(["stratified", "hash", "random"]))
def test_shards_do_not_depend_on_workers_or_files(tmp_path, seed, method):
    header, *rows = table_text(200, seed).splitlines()
    rows += rows[:5] * 8
    config = {"features": TABLE_FEATURES, "label": "y", "split": {"method": method}}
    whole = "\n".join([header, *rows])
    sizes = Sizes(bucket_bytes=TINY.bucket_bytes, shard_bytes=TINY.shard_bytes)
    one = run_job(tmp_path, whole, flags=["--direct_num_workers=1"], sizes=sizes, **config)

    random = np.random.default_rng(seed)
    parts = np.split(random.permutation(rows), np.sort(random.integers(30, len(rows), 3)))
    files = {f"{i}.csv": "\r\n".join([header, *part]).encode() for i, part in enumerate(parts)}
    files["1.csv.gz"] = gzip.compress(files.pop("1.csv"))
    many = run_job(tmp_path, files, flags=["--direct_num_workers=3"], sizes=TINY, **config)
    assert len(one.checksums) > 3
    assert many.checksums == one.checksums
    assert many.manifest["features"] == one.manifest["features"]


def test_other_splits_change_no_fitted_value_and_no_class_id(tmp_path):
    def run(other):
        folder = write(tmp_path, {"train.csv": table_text(200), "test.csv": other})
        files = {name: str(folder / f"{name}.csv") for name in ("train", "test")}
        features = {**TABLE_FEATURES, "band": {"op": "bucketize", "column": "x"}}
        config = {"features": features, "label": "y", "split": APART}
        return run_job(tmp_path, input={"files": files}, sizes=TINY, **config)

    plain = run(table_text(50, seed=1))
    wild = run(table_text(200) + "7,u,2024-01-01,1e9,unseen,a class that sorts first\n" * 99)
    assert wild.records() == plain.records()
    for name in "x", "band", "word":
        assert wild.fitted(name) == plain.fitted(name)
    assert wild.fitted("y")["classes"] == ["no", "yes", "a class that sorts first"]
    assert "rare_classes" in wild.codes and "rare_classes" not in plain.codes
    assert wild.manifest["splits"]["test"]["also_in_train"] == 200
    assert plain.manifest["splits"]["test"]["also_in_train"] == 0
