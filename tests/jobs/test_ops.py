import shutil
import tempfile

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from apache_beam import Create, Pipeline

from pipeline.runtime.exchange import Sizes
from tests.harness import ALL_TRAIN, Output, run_job
from tests.transforms.ops.test_tables import FEATURES, MISSING, table


@pytest.fixture(scope="module")
def frame():
    return table()


@pytest.fixture(scope="module")
def output(tmp_path_factory, frame):
    folder = tmp_path_factory.mktemp("ops")
    sizes = Sizes(block_bytes=50_000, bucket_bytes=5000)
    built = run_job(folder, frame.to_csv(index=False), features=FEATURES, label="y", sizes=sizes)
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
        "x": rows.x.astype(str).astype(float).to_numpy().view("int64"),  # It is wide.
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


def test_a_vocabulary_in_a_table_gives_the_ids_of_one_in_the_graph(tmp_path):
    awkward = ["two\nlines", "back\\n", "é"]
    words = awkward * 3 + [f"word number {index}" for index in range(2000)]
    text = "id,word\n" + "".join(f'{index},"{word}"\n' for index, word in enumerate(words))
    few = {"op": "vocabulary", "column": "word", "top_k": 50}
    features = {"id": "keep", "word": "vocabulary", "few": few}
    output = run_job(tmp_path, text, features=features, split=ALL_TRAIN)
    graph = tf.saved_model.load(str(output.path / "transform_fn"))
    assert len(graph.resources) == 1
    order = {word: at + 2 for at, word in enumerate(sorted(awkward) + sorted(words[9:]))}
    stored = output.stored()
    ids = np.array([order[words[index]] for index in stored["id"]])
    np.testing.assert_array_equal(stored["word"], ids)
    np.testing.assert_array_equal(stored["few"], np.where(ids < 52, ids, 1))
    assert tft.TFTransformOutput(str(output.path)).vocabulary_size_by_name("few") == 50
