"""Every op for tables, checked against NumPy and pandas."""

import collections

import numpy as np
import pandas as pd
import pytest

from pipeline.runtime.exchange import Sizes
from tests.harness import ALL_TRAIN
from tests.steps import Steps

ROWS, MISSING = 3000, -(2**63)
FEATURES = {
    "id": {"op": "keep"},
    "x_kept": {"op": "keep", "column": "x"},
    "n_kept": {"op": "keep", "column": "n", "fill": -1},
    "word_kept": {"op": "keep", "column": "word"},
    "flag": {"op": "keep", "fill": 0},
    "x": {"op": "z_score", "flag_missing": True},
    "x_range": {"op": "min_max", "column": "x", "fill": "median"},
    "x_robust": {"op": "robust", "column": "x", "fill": 2},
    "x_chain": [{"op": "clip", "min": 0, "max": 9, "column": "x"}, "log1p", "z_score"],
    "x_band": {"op": "bucketize", "column": "x", "buckets": 4},
    "x_twice": [{"op": "z_score", "column": "x"}, "min_max"],
    "band_hot": {"op": "one_hot", "column": "x_band"},
    "n": {"op": "bucketize", "boundaries": [10, 50]},
    "n_hot": [{"op": "bucketize", "column": "n", "boundaries": [10, 50]}, "one_hot"],
    "word": {"op": "vocabulary"},
    "word_top": {"op": "vocabulary", "column": "word", "top_k": 3, "oov_buckets": 4},
    "word_hot": {"op": "one_hot", "column": "word", "min_count": 100},
    "word_hash": {"op": "hash", "column": "word", "buckets": 7},
    "crossed": {"op": "cross", "columns": ["word", "x_band"], "buckets": 50},
    "when": {"op": "calendar", "parts": ["year", "month", "day", "day_of_year", "weekday", "hour"]},
    "month": {"op": "calendar", "column": "when", "part": "month", "cyclic": True},
}


def table():
    random = np.random.default_rng(1)
    words = np.array(["", "the", "a", "né", "two\nlines", "back\\n", "東京", *"bcdefghij"])
    return pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "x": pd.Series(random.normal(4, 3, ROWS), dtype="float32").mask(
                random.random(ROWS) < 0.1
            ),
            "n": pd.Series(random.integers(0, 99, ROWS), dtype="Int64").mask(
                random.random(ROWS) < 0.1
            ),
            "word": words[random.zipf(1.4, ROWS) % len(words)],
            "flag": random.random(ROWS) < 0.5,
            "when": pd.to_datetime(random.integers(-(10**9), 5 * 10**9, ROWS), unit="s"),
            "y": random.choice(["cat", "ant", "bee"], ROWS),
        }
    )


@pytest.fixture(scope="module")
def frame():
    return table()


@pytest.fixture(scope="module")
def output(tmp_path_factory, frame):
    folder = tmp_path_factory.mktemp("ops")
    sizes = Sizes(block_bytes=50_000, bucket_bytes=5000)
    return Steps(folder, frame.to_csv(index=False), features=FEATURES, label="y", sizes=sizes)


@pytest.fixture(scope="module")
def stored(output):
    return output.stored()


@pytest.fixture(scope="module")
def train(frame, stored):
    return frame.iloc[stored["id"]].reset_index(drop=True)


def test_numbers_are_numpys(stored, train):
    x = train.x.to_numpy("float64")
    q1, median, q3 = np.nanquantile(x, [0.25, 0.5, 0.75])
    logged = np.log1p(x.clip(0, 9))
    expected = {
        "x": np.nan_to_num((x - np.nanmean(x)) / np.nanstd(x)),
        "x_missing": np.isnan(x),
        "x_kept": x,
        "x_range": (np.nan_to_num(x, nan=median) - np.nanmin(x)) / (np.nanmax(x) - np.nanmin(x)),
        "x_robust": (np.nan_to_num(x, nan=2) - median) / (q3 - q1),
        "x_chain": np.nan_to_num((logged - np.nanmean(logged)) / np.nanstd(logged)),
        "x_band": np.digitize(np.nan_to_num(x, nan=np.nanmean(x)), [q1, median, q3]),
        "n": np.digitize(train.n.astype(float).fillna(train.n.mean()), [10, 50]),
        "n_hot": np.eye(3)[stored["n"]],
        "n_kept": train.n.fillna(-1).to_numpy("int64"),
        "flag": train.flag,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(stored[name], values, rtol=1e-6, atol=1e-6, err_msg=name)


def test_vocabularies_go_by_count_and_then_by_bytes(stored, train):
    counts = collections.Counter(word for word in train.word if word)
    order = sorted(counts, key=lambda word: (-counts[word], word.encode()))
    ids = np.array([order.index(word) + 2 if word else 0 for word in train.word])
    np.testing.assert_array_equal(stored["word"], ids)
    np.testing.assert_array_equal(stored["word_top"][ids < 5], ids[ids < 5])
    assert set(stored["word_top"][ids >= 5]) <= {5, 6, 7, 8}
    width = 2 + sum(count >= 100 for count in counts.values())
    np.testing.assert_array_equal(stored["word_hot"], np.eye(width)[np.where(ids < width, ids, 1)])
    np.testing.assert_array_equal(stored["y"], train.y.map({"ant": 0, "bee": 1, "cat": 2}))


def test_hashes_are_a_function_of_the_values_and_spare_id_0(stored, train):
    np.testing.assert_array_equal(stored["word_hash"] == 0, train.word == "")
    pairs = pd.DataFrame({"word": train.word, "band": stored["x_band"], "id": stored["crossed"]})
    assert (pairs.groupby(["word", "band"]).id.nunique() == 1).all()
    assert pairs.id.nunique() > 25 and pairs.id.between(1, 49).all()


def test_calendar_parts_are_pandas(stored, train):
    when = train.when.dt
    parts = [when.year, when.month, when.day, when.day_of_year, when.weekday, when.hour]
    np.testing.assert_array_equal(stored["when"], np.column_stack(parts))
    angle = (when.month - 1) * np.pi / 6
    np.testing.assert_allclose(
        stored["month"], np.column_stack([np.sin(angle), np.cos(angle)]), atol=1e-6
    )


def test_awkward_columns(tmp_path):
    text = "id,x,none,skewed,ts,c,same\n1,10,,0,1700000001,a,5\n"
    text += "2,,,0,1700000002,b,5\n3,30,,0,1700000003,a,5\n4,nan,,7,,b,5\n"
    features = {
        "x": "z_score",
        "none": "bucketize",
        "skewed": {"op": "bucketize", "buckets": 10},
        "ts": "z_score",
        "c": {"op": "vocabulary", "min_count": 5},
        "same": "z_score",
    }
    output = Steps(tmp_path, text, features=features, split=ALL_TRAIN, output={"shuffle": False})
    stored = output.stored()
    assert output.fitted("x")["mean"] == 20
    assert stored["x"].tolist() == [-1, 0, 1, 0]
    noticed = output.output().noticed
    assert "none" in noticed("mostly_empty")
    assert output.fitted("skewed")["boundaries"] == pytest.approx([0, 0.7, 2.8, 4.9])
    assert stored["skewed"].max() < output.entry("skewed").size
    np.testing.assert_allclose(stored["ts"][:3], [-1.2247, 0, 1.2247], atol=1e-4)
    assert stored["c"].tolist() == [1] * 4 and "c" in noticed("unknown_values")
    assert stored["same"].tolist() == [0] * 4 and "same" in noticed("constant")


@pytest.mark.parametrize("op", ["z_score", "min_max", "robust"])
def test_a_constant_scales_to_0_whatever_last_bit_an_earlier_op_gives_it(tmp_path, op):
    text = "x\n" + "".join(f"{x}.5\n" for x in range(10, 41))
    chain = [{"op": "clip", "max": 9}, "log1p", op]
    steps = Steps(tmp_path, text, features={"x": chain}, split=ALL_TRAIN)
    assert not steps.stored()["x"].any() and "constant" in steps.codes
