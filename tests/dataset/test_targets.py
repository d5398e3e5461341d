"""Several labels and a weight, from the config to an exported model."""

import numpy as np
import pytest
import tensorflow as tf

import pipeline
from tests.dataset.test_any_client import in_cpp, strings
from tests.harness import ALL_TRAIN
from tests.steps import Steps

TEXT = "x,kind,price,importance\n1,b,10,1\n2,a,20,0.5\n3,b,30,0\n4,c,40,\n5,a,50,-1\n6,,60,1\n"
CONFIG = {
    "derive": {"dear": "price > 15", "per_x": "price / x"},
    "label": ["kind", "price", "dear"],
    "weight": "importance",
    "features": {"x": "keep", "price": "z_score", "per_x": "keep"},
    "split": ALL_TRAIN,
    "input": {"max_rejected": 0.9},
    "output": {"shuffle": False},
    "checks": {"allow": {"label_leak": ["per_x"]}},
}


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return Steps(tmp_path_factory.mktemp("targets"), TEXT, **CONFIG).output()


@pytest.fixture
def data(output):
    return pipeline.Dataset(output.path)


def test_load_gives_features_a_dict_of_labels_and_the_weight(data):
    [(features, labels, weights)] = data.numpy("train", 10, shuffle=False)
    assert set(features) == {"x", "per_x"}
    assert data.inverse("kind", labels["kind"]).tolist() == ["b", "a", "b"]
    np.testing.assert_allclose(data.inverse("price", labels["price"]), [10, 20, 30], rtol=1e-6)
    assert (labels["dear"].tolist(), weights.tolist()) == ([0, 1, 1], [1, 0.5, 0])
    assert data.class_names["kind"] == ["a", "b"]
    assert data.class_weights["kind"] == {0: 1.5, 1: 0.75}


def test_a_row_needs_every_label_and_a_weight_that_is_not_negative(output):
    reasons = [one["reason"] for one in output.rejects]
    assert len(reasons) == 3
    assert "missing" in reasons[0] and "negative" in reasons[1] and "label" in reasons[2]


def test_serving_needs_no_target_and_the_report_flags_what_reads_one(output, data):
    served = tf.saved_model.load(f"{data.path}/serving/1").signatures["serving_default"]
    assert set(served.structured_input_signature[1]) == set(served.structured_outputs) == {"x"}
    assert set(data.transform([{"x": 1}])) == {"x"}
    assert data.transform([{"x": 2, "price": 20}])["dear"] == [1]
    assert "per_x" in output.noticed("possible_leak")


def test_new_data_needs_no_target(tmp_path, data):
    reused = Steps(tmp_path, "x\n7\n", transform_from=data.path, split=ALL_TRAIN).output()
    [features] = pipeline.Dataset(reused.path).numpy("train", 10)
    assert {name: values.tolist() for name, values in features.items()} == {"x": [7]}


@pytest.mark.slow
def test_keras_fits_on_them_and_the_export_answers_for_each(tmp_path, data):
    import keras

    x = keras.Input((), name="x")
    column = keras.layers.Reshape([1])(x)
    heads = {"kind": (2, "softmax"), "price": (1, None), "dear": (1, "sigmoid")}
    outputs = {name: keras.layers.Dense(*head, name=name)(column) for name, head in heads.items()}
    model = keras.Model({"x": x}, outputs)
    losses = ["sparse_categorical_crossentropy", "mse", "binary_crossentropy"]
    model.compile("adam", dict(zip(heads, losses, strict=True)))
    model.fit(data.load("train", 2, features=["x"]), verbose=0)
    data.export(model, tmp_path / "model")

    served = tf.saved_model.load(str(tmp_path / "model")).signatures["serving_default"]
    answer, raw = served(x=tf.constant([2], tf.int64)), model({"x": tf.constant([2.0])})
    assert answer["kind_class"].numpy()[0].decode() == "ab"[np.argmax(raw["kind"])]
    np.testing.assert_allclose(answer["dear_probabilities"][:, 1], raw["dear"][:, 0], rtol=1e-5)
    prices = data.inverse("price", raw["price"][:, 0])
    np.testing.assert_allclose(answer["price_prediction"], prices, rtol=1e-5)
    [[in_rest]] = (one["predictions"] for one in in_cpp(tmp_path / "model", strings({"x": "2"})))
    assert in_rest.keys() == answer.keys()
    np.testing.assert_allclose(in_rest["price_prediction"], prices[0], rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ({"group": {"by": "user", "order_by": "t"}}, 6),
        ({"windows": {"order_by": "t", "length": 3}}, 1),
    ],
)
def test_records_of_several_rows_have_them_too(tmp_path, shape, size):
    text = "\n".join(["user,t,a,b,w", *(f"u{t // 6},{t},{t * 2},{t * 3},{t}" for t in range(12))])
    config = {"label": ["a", "b"], "weight": "w", "features": {"t": "keep"}, "split": ALL_TRAIN}
    data = pipeline.Dataset(Steps(tmp_path, text, **config, **shape).output().path)
    [(_, labels, weights)] = data.numpy("train", 100)
    assert weights.shape[1] == size
    np.testing.assert_array_equal(labels["a"], weights * 2)
    np.testing.assert_array_equal(labels["b"], weights * 3)
