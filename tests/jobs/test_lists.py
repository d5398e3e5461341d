"""Lists, matrices and float64, from the cell to the loader and to serving."""

import csv
import json

import numpy as np
import pytest
import tensorflow as tf

import pipeline
from pipeline.config import loading, rendering
from tests.harness import ALL_TRAIN, ROOT, run_job
from transforms.lazy import tft

IN_ORDER = {"split": ALL_TRAIN, "output": {"shuffle": False}}


@pytest.fixture(scope="module")
def movies(tmp_path_factory):
    config = rendering.settings_of(loading.load(ROOT / "examples/movies.yaml")) | IN_ORDER
    return pipeline.build(config, tmp_path_factory.mktemp("movies"))


def movie_rows():
    return list(csv.DictReader((ROOT / "examples/movies.csv").read_text().splitlines()))


def test_lists_come_back_with_their_shape_and_type(movies):
    features, genres = next(iter(movies.load("train", 3, shuffle=False)))
    assert movies.class_names == ["comedy", "drama", "horror"]
    assert genres.numpy().tolist() == [[1, 1, 0], [0, 1, 0], [1, 0, 1]]
    assert features["cast"].to_list() == [[3, 2], [2], [4, 2, 3]]
    np.testing.assert_allclose(features["embedding"], np.arange(1, 13).reshape(3, 4) / 10, 1e-6)
    assert features["faces"].to_list() == [[[0] * 4, [0.5, 0.25, 1, 0.5]], [], [[1, 1, 0.5, 1]]]
    cameras = np.array([row["camera"].split() for row in movie_rows()], float).reshape(3, 2, 2)
    assert features["camera"].numpy().tobytes() == cameras.tobytes()
    assert [list(one) for one in movies.inverse("genres", [[0.9, 0.2, 0.7]])] == [
        ["comedy", "horror"]
    ]
    np.testing.assert_allclose(movies.inverse("faces", [[1, 1, 0.5, 1]]), [[10, 20, 20, 60]])


def test_lists_are_served_as_they_are_stored(movies):
    stored = next(movies.numpy("train", 3, shuffle=False))[0]
    transformed = movies.transform(rows := movie_rows())
    cameras = np.array([row["camera"].split() for row in rows], float).view(np.int64)
    faces = [np.reshape(json.loads(row["faces"]), [-1, 4]).astype(np.float32) for row in rows]
    raw = {
        "title": [row["title"] for row in rows],
        "cast": tf.ragged.constant([row["cast"].split(";") for row in rows]),
        "embedding": [json.loads(row["embedding"]) for row in rows],
        "faces": tf.RaggedTensor.from_row_lengths(np.concatenate(faces), list(map(len, faces))),
        "camera": cameras.reshape(3, 2, 2),
    }
    dense = {**raw, "cast": raw["cast"].to_tensor(), "faces": raw["faces"].to_tensor(np.nan)}
    examples = []
    for row, boxes, bits in zip(rows, faces, cameras, strict=True):
        found = (example := tf.train.Example()).features.feature
        found["title"].bytes_list.value.append(row["title"].encode())
        found["cast"].bytes_list.value.extend(row["cast"].encode().split(b";"))
        found["embedding"].float_list.value.extend(json.loads(row["embedding"]))
        found["faces"].float_list.value.extend(boxes.reshape(-1))
        found["camera"].int64_list.value.extend(bits)
        examples.append(example.SerializeToString())
    model = tf.saved_model.load(f"{movies.path}/serving/1")
    answers = [
        model.signatures["serving_default"](**{k: tf.constant(v) for k, v in dense.items()}),
        model.signatures["serving_examples"](examples=tf.constant(examples)),
    ]
    for name in raw:
        for answer in answers:
            np.testing.assert_array_equal(answer[name], stored[name])
        for row, values in enumerate(transformed[name]):
            kept = stored[name][row]
            np.testing.assert_array_equal(values, kept[: len(values)] if np.ndim(kept) else kept)
    output = tft.TFTransformOutput(movies.path)
    parsed = tf.io.parse_example(examples, output.raw_feature_spec())
    assert output.transform_raw_features(parsed)["faces"].to_tensor().shape == (3, 2, 4)


def test_a_users_function_takes_lists(tmp_path):
    (path := tmp_path / "f.py").write_text(
        "import tensorflow_transform as tft\n"
        "def f(x): return {'v': tft.scale_to_0_1(x['v']), 'm': x['m'] * 2}\n"
    )
    columns = {"v": {"type": "float", "separator": "|"}, "m": {"separator": "|", "shape": [2]}}
    text = "v,m\n0|5,1|2\n10,3|4\n"
    output = run_job(
        tmp_path,
        text,
        columns=columns,
        preprocessing_fn=f"{path}:f",
        input={"delimiter": ","},
        **IN_ORDER,
    )
    batch = next(iter(pipeline.Dataset(output.path).load("train", 2, shuffle=False)))
    assert (batch["v"].to_list(), batch["m"].numpy().tolist()) == (
        [[0, 0.5], [1]],
        [[2, 4], [6, 8]],
    )
