"""One job with every op, checked against tf.Transform, NumPy and pandas."""

import collections
import shutil
import tempfile

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from apache_beam import Create, Pipeline

from pipeline.stages.context import Sizes
from tests.harness import ALL_TRAIN, Output, mill
from transforms.summaries import QUANTILE_POINTS, Numbers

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


@pytest.fixture(scope="module")
def frame():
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
def output(tmp_path_factory, frame):
    folder = tmp_path_factory.mktemp("ops")
    sizes = Sizes(block_bytes=50_000, bucket_bytes=5000)
    built = mill(folder, frame.to_csv(index=False), features=FEATURES, label="y", sizes=sizes)
    return Output(shutil.move(built.path, folder / "moved"))


@pytest.fixture(scope="module")
def stored(output):
    return output.stored()


@pytest.fixture(scope="module")
def train(frame, stored):
    return frame.iloc[stored["id"]].reset_index(drop=True)


@pytest.mark.parametrize("split", ["train", "eval", "test"])
def test_the_moved_graph_gives_exactly_what_is_stored(output, frame, split):
    stored = output.stored(split)
    rows = frame.iloc[stored["id"]]
    raw = {
        "id": rows.id.to_numpy(),
        "x": rows.x.to_numpy(),
        "n": rows.n.fillna(MISSING).to_numpy("int64"),
        "word": rows.word.tolist(),
        "flag": rows.flag.to_numpy("int64"),
        "when": rows.when.to_numpy("datetime64[s]").astype("int64"),
        "y": rows.y.tolist(),
    }
    graph = tft.TFTransformOutput(str(output.path))
    served = graph.transform_raw_features({name: tf.constant(one) for name, one in raw.items()})
    assert served.keys() == stored.keys() == {*FEATURES, "y", "x_missing"}
    for name, values in served.items():
        np.testing.assert_array_equal(values.numpy(), stored[name], err_msg=name)


def test_fitted_values_are_those_of_tf_transforms_analyzers(output, train):
    def analyze(inputs):
        x = inputs["x"]
        found = {"mean": tft.mean(x), "var": tft.var(x), "min": tft.min(x), "max": tft.max(x)}
        found["quartiles"] = tft.quantiles(x, 4, epsilon=0.001)[0]
        return {name: tf.repeat(one[None], tf.shape(x)[0], axis=0) for name, one in found.items()}

    x = train.x.dropna().to_numpy()
    metadata = tft.DatasetMetadata.from_feature_spec({"x": tf.io.FixedLenFeature([], tf.float32)})
    with tempfile.TemporaryDirectory() as folder, tft_beam.Context(folder):
        with Pipeline("FnApiRunner") as pipeline:
            rows = pipeline | Create([{"x": value} for value in x.tolist()])
            _ = (
                (rows, metadata)
                | tft_beam.AnalyzeDataset(analyze)
                | tft_beam.WriteTransformFn(f"{folder}/out")
            )
        theirs = tft.TFTransformOutput(f"{folder}/out").transform_raw_features({"x": tf.ones(1)})
    theirs = {name: values.numpy()[0] for name, values in theirs.items()}
    assert output.fitted("x")["mean"] == pytest.approx(theirs["mean"], rel=1e-5)
    assert output.fitted("x")["std"] ** 2 == pytest.approx(theirs["var"], rel=1e-5)
    assert [output.fitted("x_range")[key] for key in ("min", "max")] == [
        theirs["min"],
        theirs["max"],
    ]
    ranks = np.searchsorted(
        np.sort(x), [output.fitted("x_band")["boundaries"], theirs["quartiles"]]
    )
    assert np.abs(ranks[0] - ranks[1]).max() <= 0.002 * len(x)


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


def test_merged_quantiles_are_within_the_stated_error():
    values = np.random.default_rng(0).lognormal(0, 2, 200_000)
    parts = [Numbers.of(part, present=len(part), quantiles=True) for part in np.split(values, 8)]
    shares = np.linspace(0.01, 0.99, 99)
    ranks = np.searchsorted(np.sort(values), Numbers.merge(parts).quantiles(shares)) / len(values)
    assert np.abs(ranks - shares).max() <= 1 / QUANTILE_POINTS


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
    output = mill(tmp_path, text, features=features, split=ALL_TRAIN, output={"shuffle": False})
    stored = output.stored()
    assert output.fitted("x")["mean"] == 20
    assert stored["x"].tolist() == [-1, 0, 1, 0]
    assert "'none' has no values" in output.warnings
    assert output.fitted("skewed")["boundaries"] == pytest.approx([0, 0.7, 2.8, 4.9])
    assert stored["skewed"].max() < output.manifest["features"]["skewed"]["size"]
    np.testing.assert_allclose(stored["ts"][:3], [-1.2247, 0, 1.2247], atol=1e-4)
    assert stored["c"].tolist() == [1] * 4 and "'c' has an empty vocabulary" in output.warnings
    assert stored["same"].tolist() == [0] * 4 and "'same' is constant" in output.warnings


def test_a_vocabulary_in_a_table_gives_the_ids_of_one_in_the_graph(tmp_path):
    awkward = ["two\nlines", "back\\n", "é"]
    words = awkward * 3 + [f"word number {index}" for index in range(2000)]
    text = "id,word\n" + "".join(f'{index},"{word}"\n' for index, word in enumerate(words))
    few = {"op": "vocabulary", "column": "word", "top_k": 50}
    features = {"id": "keep", "word": "vocabulary", "few": few}
    output = mill(tmp_path, text, features=features, split=ALL_TRAIN)
    graph = tf.saved_model.load(str(output.path / "transform_fn"))
    assert len(graph.resources) == 1
    order = {word: at + 2 for at, word in enumerate(sorted(awkward) + sorted(words[9:]))}
    stored = output.stored()
    ids = np.array([order[words[index]] for index in stored["id"]])
    np.testing.assert_array_equal(stored["word"], ids)
    np.testing.assert_array_equal(stored["few"], np.where(ids < 52, ids, 1))
    assert tft.TFTransformOutput(str(output.path)).vocabulary_size_by_name("few") == 50
