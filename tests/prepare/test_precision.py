"""Order, identity and time splits use all that the file has, not the rounded raw values."""

import pandas as pd
import pytest

from pipeline.config import loading, rendering
from tests.harness import ALL_TRAIN, ROOT
from tests.steps import Steps

TENTHS = pd.Timestamp("1969-12-31 23:59:58") + pd.to_timedelta(range(0, 4000, 100), "ms")
SPELLINGS = {
    "iso": (TENTHS.astype(str), "timestamp"),
    "epoch_ms": (
        range(1714550400000, 1714550404000, 100),
        {"type": "timestamp", "format": "epoch_ms"},
    ),
    "seconds as a float": ([f"{1714550400 + tenth / 10:.1f}" for tenth in range(40)], "float"),
    "parquet": (TENTHS, "timestamp"),
}


def fault(folder, name):
    config = loading.load(ROOT / f"tests/fixtures/sub-second/{name}.yaml")
    return Steps(folder, **rendering.settings_of(config))


def test_clicks_a_tenth_of_a_second_apart(tmp_path):
    assert fault(tmp_path, "group").raw()["step"].to_pylist() == [list(range(6))] * 10
    assert fault(tmp_path, "dedupe").counts == {"train": 60}
    windows = fault(tmp_path, "windows").raw()["v"].to_pylist()
    assert windows and all(one == list(range(one[0], one[0] + 5)) for one in windows)


@pytest.fixture(params=SPELLINGS)
def run(request, tmp_path):
    times, column = SPELLINGS[request.param]
    frame = pd.DataFrame({"at": times, "n": range(40), "same": 1}).sample(frac=1, random_state=0)

    def run(rows=frame, **config):
        is_typed = request.param == "parquet"
        files = {"a.parquet": rows.to_parquet()} if is_typed else rows.to_csv(index=False)
        features = dict.fromkeys(rows.columns.drop("at"), "keep")
        return Steps(tmp_path, files, columns={"at": column}, features=features, **config)

    return run, frame


def test_every_spelling_orders_splits_and_tells_rows_apart(run):
    run, frame = run
    grouped = run(group={"by": "same", "order_by": "at"}, split=ALL_TRAIN)
    assert grouped.raw()["n"].to_pylist() == [list(range(40))]
    assert run(group={"by": "at"}, split=ALL_TRAIN).counts == {"train": 40}
    by_time = run(split={"method": "time", "column": "at"})
    assert sorted(by_time.raw("eval")["n"].to_pylist()) == [32, 33, 34, 35]
    bare = frame.drop(columns="n")
    assert run(pd.concat([bare, bare[:7]]), dedupe=True, split=ALL_TRAIN).counts == {"train": 40}
    assert run(bare, split={"method": "random"}).prepared.also_in_train == {}


def test_a_cut_may_fall_inside_a_second(tmp_path):
    text = pd.DataFrame({"at": TENTHS, "n": range(40)}).to_csv(index=False)
    split = {"method": "time", "column": "at", "cuts": {"test": "1969-12-31T23:59:59.5"}}
    assert Steps(tmp_path, text, split=split).counts == {"train": 15, "test": 25}


def test_a_cut_meets_a_stored_float32_of_the_same_spelling(tmp_path):
    files = {"a.parquet": pd.DataFrame({"at": [0.6, 0.7, 0.8]}, dtype="float32").to_parquet()}
    split = {"method": "time", "column": "at", "cuts": {"test": 0.7}}
    assert Steps(tmp_path, files, split=split).counts == {"train": 1, "test": 2}
