import shutil

import pytest
import tensorflow as tf

import pipeline
from tests.harness import ALL_TRAIN
from tests.steps import Steps

SMALL_TEXT = 'Body Mass (g),city,y\n1,Oslo,100\n3,"a\nb",300\n'
SMALL_CONFIG = {
    "features": {
        "Body Mass (g)": "z_score",
        "city": "one_hot",
        "y": "z_score",
        "h": {"op": "hash", "column": "city", "buckets": 9},
    },
    "label": "y",
    "split": ALL_TRAIN,
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    output = Steps(folder, SMALL_TEXT, **SMALL_CONFIG).output()
    return pipeline.Dataset(shutil.move(output.path, folder / "moved"))


def test_the_signature_has_the_columns_own_names(small):
    from tensorflow.core.protobuf import saved_model_pb2

    with open(f"{small.path}/serving/1/saved_model.pb", "rb") as file:
        signatures = saved_model_pb2.SavedModel.FromString(file.read()).meta_graphs[0].signature_def
    assert set(signatures["serving_default"].inputs) == {"Body Mass (g)", "city"}
    assert set(signatures["serving_default"].outputs) == {"Body Mass (g)", "city", "h"}
    model = tf.saved_model.load(f"{small.path}/serving/1")
    row = {"Body Mass (g)": tf.constant([3], tf.int64), "city": tf.constant([""])}
    assert model.signatures["serving_default"](**row)["Body Mass (g)"] == [1]


def test_transform_gives_the_label_only_if_it_is_there(small):
    assert "y" not in small.transform([{"Body Mass (g)": 3}])
    features = small.transform([{"Body Mass (g)": 3, "y": 100, "unrelated": 0}])
    assert (features["Body Mass (g)"], features["y"]) == ([1], [-1])


def test_transform_names_a_bad_value_and_a_misspelt_key(small):
    with pytest.raises(pipeline.DataError, match="Row 1: 'heavy' in column 'Body Mass"):
        small.transform([{"Body Mass (g)": 3}, {"Body Mass (g)": "heavy"}])
    with pytest.raises(pipeline.DataError, match="Did you mean 'city'"):
        small.transform([{"citty": "Oslo"}])


def test_inverse(small):
    assert small.inverse("y", 1.0) == 300
    rows = [{"city": city} for city in ("a\nb", "Oslo", "Lima", None)]
    assert small.inverse("city", small.transform(rows)["city"]).tolist() == [
        "a\nb",
        "Oslo",
        "<unk>",
        "",
    ]
    with pytest.raises(pipeline.ConfigError, match="hash loses information"):
        small.inverse("h", [1])
