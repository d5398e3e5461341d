"""Lists, matrices and float64, from the cell to the loader and to serving."""

import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import tensorflow as tf

import pipeline
from pipeline.config import loading, rendering
from tests.harness import ALL_TRAIN, ROOT, TINY, mill, read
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


@pytest.mark.parametrize(
    ("cell", "column", "expected"),
    [
        ("1  2\t3", {"separator": " "}, [1, 2, 3]),
        ("[[1 2]\n [3 4]]", {"separator": " ", "shape": [2, 2]}, [1, 2, 3, 4]),
        ("1; 2;", {"separator": ";"}, [1, 2]),
        ("1,5|2,25", {"type": "float", "separator": "|", "decimal": ","}, [1.5, 2.25]),
        ("a| b ||c", {"separator": "|"}, ["a", "b", "c"]),
        ('["a,b", "\\u00e9"]', {}, ["a,b", "é"]),
        ("['x', 'y z']", {}, ["x", "y z"]),
        ("[true, false]", {}, [1, 0]),
        ("[9007199254740993]", {}, [2**53 + 1]),
        ("NA", {"type": "int", "shape": [None]}, []),
    ],
)
def test_spellings_of_a_list(tmp_path, cell, column, expected):
    text = 'k,v\n1,"{}"\n'.format(cell.replace('"', '""'))
    found = read(tmp_path, text, columns={"v": column}, input={"delimiter": ",", "header": True})
    assert found.values["v"] == [expected]


def test_a_list_of_the_wrong_shape_or_with_a_bad_item_is_rejected(tmp_path):
    cells = ["[[1,2],[3,4]]", "[1,2,3]", "[[1,2,3],[4]]", "[[1,2],[3,x]]", "[[1,2"]
    text = "k,v\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells))
    found = read(tmp_path, text, columns={"v": {"type": "float", "shape": [2, 2]}})
    assert found.values["v"] == [[1, 2, 3, 4]]
    expected = ["shape [2, 2]", "shape [2, 2]", "an item that is not a number", "is not a list"]
    assert all(one in row["reason"] for one, row in zip(expected, found.rejects, strict=True))


def test_lists_are_inferred_alike_from_json_and_parquet(tmp_path):
    rows = [{"id": "a", "e": [0.5, 1.5], "t": ["x"]}, {"id": "b", "e": [2.0, 3.0], "t": ["y", "z"]}]
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    for files in tmp_path / "a.parquet", {"a.jsonl": "\n".join(map(json.dumps, rows))}:
        found = read(tmp_path, files)
        assert found.values == pa.Table.from_pylist(rows).to_pydict()
        assert [found.config.columns[name].shape for name in "et"] == [(2,), (None,)]


def test_ops_fit_items_or_channels_as_numpy_does(tmp_path):
    values = np.random.default_rng(0).normal([0, 10, 100], [1, 2, 3], (60, 4, 3)).astype("f")
    values[0, 0, 1] = np.nan
    np.savez(tmp_path / "a.npz", x=values)
    features = {
        "x": {"op": "z_score", "by_channel": True, "flag_missing": True},
        "all": {"op": "z_score", "column": "x"},
        "band": {"op": "bucketize", "buckets": 2, "by_channel": True, "column": "x"},
    }
    stored = mill(tmp_path, tmp_path / "a.npz", features=features, sizes=TINY, **IN_ORDER).stored()
    for name, axes in ("x", (0, 1)), ("all", None):
        expected = (values - np.nanmean(values, axes)) / np.nanstd(values, axes)
        np.testing.assert_allclose(stored[name], np.nan_to_num(expected), atol=1e-4)
    np.testing.assert_array_equal(stored["x_missing"], np.isnan(values))
    np.testing.assert_array_equal(stored["band"][1:], (values >= np.nanmedian(values, (0, 1)))[1:])


def test_a_users_function_takes_lists(tmp_path):
    (path := tmp_path / "f.py").write_text(
        "import tensorflow_transform as tft\n"
        "def f(x): return {'v': tft.scale_to_0_1(x['v']), 'm': x['m'] * 2}\n"
    )
    columns = {"v": {"type": "float", "separator": "|"}, "m": {"separator": "|", "shape": [2]}}
    text = "v,m\n0|5,1|2\n10,3|4\n"
    output = mill(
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


@pytest.mark.parametrize(
    ("op", "message"),
    [("tokens", "does not take lists"), ({"op": "vocabulary", "by_channel": True}, "by_channel")],
)
def test_ops_that_cannot_take_a_list_say_so(tmp_path, op, message):
    with pytest.raises(pipeline.ConfigError, match=message):
        read(tmp_path, "k,v\n1,a|b\n", columns={"v": {"separator": "|"}}, features={"v": op})
