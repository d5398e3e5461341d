"""The example that derives its columns, from the raw file to a served model."""

import csv
import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from pipeline.config import loading
from tests.harness import ROOT, Output
from tests.jobs.test_runners import on_flink

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def work(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("taxi")
    environment = {name: one for name, one in os.environ.items() if name != "TF_USE_LEGACY_KERAS"}
    example = [sys.executable, ROOT / "examples/taxi_train.py", data / "taxi/data.csv", folder]
    printed = subprocess.check_output(example, text=True, env=environment)
    assert float(printed.split("Test AUC:")[1]) > 0.9
    return folder


def served(folder, file):
    """Sends each row of the file as a tf.Example that lacks the empty cells."""
    model = tf.saved_model.load(str(folder))
    inputs = model.signatures["serving_default"].structured_input_signature[1]
    assert "tips" not in inputs and "km" not in inputs
    examples = []
    with open(file) as lines:
        for row in csv.DictReader(lines):
            example = tf.train.Example()
            for name in filter(row.get, inputs):
                feature = example.features.feature[name]
                if inputs[name].dtype == tf.string:
                    feature.bytes_list.value.append(row[name].encode())
                elif inputs[name].dtype == tf.int64:
                    feature.int64_list.value.append(int(row[name]))
                elif inputs[name].dtype == tf.float64:
                    feature.int64_list.value.append(np.float64(row[name]).view(np.int64))
                else:
                    feature.float_list.value.append(float(row[name]))
            examples.append(example.SerializeToString())
    answer = model.signatures["serving_examples"](examples=tf.constant(examples))
    return {name: values.numpy() for name, values in answer.items()}


def as_rows(features, names):
    return list(zip(*(features[name].tolist() for name in names), strict=True))


def test_served_raw_rows_equal_the_stored_features_and_reach_the_model(work):
    import keras

    output, features = Output(work / "data"), served(work / "data/serving/1", work / "data.csv")
    assert {*features, "big_tip"} == set(output.manifest["features"])
    for split in output.counts:
        names = sorted(features.keys() - ({"company"} if split == "train" else set()))
        assert set(as_rows(output.stored(split), names)) <= set(as_rows(features, names))

    expected = np.asarray(keras.models.load_model(work / "model.keras")(features))[:, 0]
    scores = served(work / "served/1", work / "data.csv")["probabilities"]
    np.testing.assert_allclose(scores[:, 1], expected, atol=1e-5)


def test_flink_gives_the_same_shards(tmp_path, work):
    config = loading.parse_yaml((work / "taxi.yaml").read_text(), "taxi.yaml")
    config["input"]["files"] = str(work / "data.csv")
    assert on_flink(tmp_path, config).checksums == Output(work / "data").checksums
