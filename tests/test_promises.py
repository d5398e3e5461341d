"""No lost row, no leak, and the same bytes."""

import gzip

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pipeline.errors import DataError
from pipeline.stages import hashing
from pipeline.stages.census import Census
from pipeline.stages.commit import account
from pipeline.stages.context import Sizes
from pipeline.stages.tally import Tally
from tests.harness import TABLE_FEATURES, TINY, mill, table_text, write

few_jobs = settings(max_examples=3, phases=[Phase.generate])


@few_jobs
@given(seed=st.integers(1, 999), dedupe=st.booleans())
def test_rows_add_up(tmp_path, seed, dedupe):
    random = np.random.default_rng(seed)
    kinds = random.choice(["good", "word", "short", "negative"], 300, p=[0.7, 0.1, 0.1, 0.1])
    numbers = random.integers(0, 150, 300)
    forms = {"good": "{0},1", "word": "{0},abc", "short": "{0}", "negative": "{0},-1"}
    lines = [forms[kind].format(number) for kind, number in zip(kinds, numbers, strict=True)]
    output = mill(
        tmp_path,
        "\n".join(["id,x", *lines]),
        input={"max_rejected": 1},
        columns={"x": "float"},
        features={"id": "keep"},
        filters=[{"column": "x", "min": 0}],
        dedupe=dedupe,
        sizes=TINY,
    )
    good = numbers[kinds == "good"].tolist()
    kept = sorted(set(good) if dedupe else good)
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


def test_a_lost_row_stops_the_commit():
    tally = Tally()
    tally.rows.update(read=3, rejected=2)
    with pytest.raises(DataError, match="do not add up"):
        account(tally, Census(), [])


@few_jobs
@given(seed=st.integers(1, 999), method=st.sampled_from(["stratified", "hash", "random"]))
def test_shards_do_not_depend_on_workers_or_files(tmp_path, seed, method):
    header, *rows = table_text(200, seed).splitlines()
    rows += rows[:5] * 8
    config = {"features": TABLE_FEATURES, "label": "y", "split": {"method": method}}
    whole = "\n".join([header, *rows])
    sizes = Sizes(bucket_bytes=TINY.bucket_bytes, shard_bytes=TINY.shard_bytes)
    one = mill(tmp_path, whole, flags=["--direct_num_workers=1"], sizes=sizes, **config)

    random = np.random.default_rng(seed)
    parts = np.split(random.permutation(rows), np.sort(random.integers(30, len(rows), 3)))
    files = {f"{i}.csv": "\r\n".join([header, *part]).encode() for i, part in enumerate(parts)}
    files["1.csv.gz"] = gzip.compress(files.pop("1.csv"))
    many = mill(tmp_path, files, flags=["--direct_num_workers=3"], sizes=TINY, **config)
    assert len(one.checksums) > 3
    assert many.checksums == one.checksums
    assert many.manifest["features"] == one.manifest["features"]


def test_other_splits_change_no_fitted_value_and_no_class_id(tmp_path):
    def run(other):
        folder = write(tmp_path, {"train.csv": table_text(200), "test.csv": other})
        files = {name: str(folder / f"{name}.csv") for name in ("train", "test")}
        features = {**TABLE_FEATURES, "band": {"op": "bucketize", "column": "x"}}
        return mill(tmp_path, input={"files": files}, features=features, label="y", sizes=TINY)

    plain = run(table_text(50, seed=1))
    wild = run(table_text(200) + "7,u,2024-01-01,1e9,unseen,a class that sorts first\n" * 99)
    assert wild.records() == plain.records()
    for name in "x", "band", "word":
        assert wild.fitted(name) == plain.fitted(name)
    assert wild.fitted("y")["classes"] == ["no", "yes", "a class that sorts first"]
    assert "classes that 'train' lacks" in wild.warnings and "lacks" not in plain.warnings
    assert wild.manifest["splits"]["test"]["also_in_train"] == 200
    assert plain.manifest["splits"]["test"]["also_in_train"] == 0


def test_the_seed_reorders_rows_and_moves_none_to_another_split(tmp_path):
    first, second = (
        mill(tmp_path, table_text(200), features={"id": "keep"}, seed=s) for s in (0, 1)
    )
    for split in first.counts:
        assert first.records(split) != second.records(split)
        assert sorted(first.records(split)) == sorted(second.records(split))


def test_copies_are_kept_and_spread_out(tmp_path):
    text = "x\n" + "1\n" * 500 + "".join(f"{x}\n" for x in range(2, 502))
    output = mill(
        tmp_path, text, features={"x": "keep"}, split={"ratios": {"train": 1}}, sizes=TINY
    )
    copies = output.stored()["x"] == 1
    assert copies.sum() == 500 and len(copies) == 1000
    assert all(25 < tenth.sum() < 75 for tenth in np.split(copies, 10))


def test_the_mixer_is_splitmix64():
    # The first two outputs of the reference generator, seeded with 0.
    states = np.array([0, 0x9E3779B97F4A7C15], np.uint64)
    assert hashing.mix(states).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_splits_and_order_are_the_same_in_every_release(tmp_path):
    text = "id,x,word\n" + "".join(f"{i},{i / 4},é{i % 3}\n" for i in range(12))
    split = {"ratios": {"train": 0.6, "eval": 0.4}}
    output = mill(tmp_path, text, features={"id": "keep"}, split=split)
    order = {name: output.stored(name)["id"].tolist() for name in output.counts}
    assert order == {"train": [6, 8, 5, 10, 1, 9, 4], "eval": [7, 2, 3, 0, 11]}
