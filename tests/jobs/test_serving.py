"""No skew: records, both signatures and `transform` agree."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pipeline
from tests.dataset.test_serving import SMALL_CONFIG, SMALL_TEXT
from tests.harness import ROOT, adult_config, run_job
from tests.transforms.ops.test_tables import FEATURES, MISSING

NAMES = ["id", "x", "n", "word", "flag", "when", "y"]
COLUMNS = {
    "id": "int",
    "x": "float",
    "n": "int",
    "word": {"type": "string", "missing": ["-"], "replace": {"colour": "color"}},
    "flag": "bool",
    "when": "timestamp",
}
markers = st.sampled_from(["", "NA", "?", "null"]).map(lambda text: (text, None))


def spelt(values, spell=str):
    """Draws a cell as a file spells it, with its value."""
    return values.map(lambda value: (spell(value), value)) | markers


words = st.sampled_from(["-", " the ", "colour", "color", "e\u0301", "東京", "a\nb"]) | st.text(
    max_size=5
)
rows_of_cells = st.fixed_dictionaries(
    {
        "x": spelt(st.floats(width=32, allow_nan=False)),
        "n": spelt(st.integers(1 - 2**63, 2**63 - 1) | st.integers(0, 99)),
        "word": words.map(lambda word: (word, unicodedata.normalize("NFC", word))),
        "flag": spelt(st.integers(0, 1), ["no", "TRUE"].__getitem__),
        "when": spelt(st.integers(-(10**9), 10**10), lambda s: str(np.datetime64(s, "s"))),
    }
)


def example_of(values):
    kinds = {str: "bytes_list", float: "float_list", int: "int64_list"}
    feature = {
        name: {kinds[type(one)]: {"value": [one.encode() if isinstance(one, str) else one]}}
        for name, one in values.items()
        if one is not None
    }
    return tf.train.Example(features={"feature": feature}).SerializeToString()


def with_bits(row):
    return row if row["x"] is None else row | {"x": int(np.float64(row["x"]).view(np.int64))}


@settings(max_examples=3, phases=[Phase.generate])
@given(st.lists(rows_of_cells, min_size=60, max_size=60, unique_by=repr))
def test_records_signatures_and_transform_agree(tmp_path, rows):
    cells = [{"id": i, **{name: one[0] for name, one in row.items()}} for i, row in enumerate(rows)]
    values = [
        {"id": i, **{name: one[1] for name, one in row.items()}} for i, row in enumerate(rows)
    ]
    writer = csv.DictWriter(text := io.StringIO(), NAMES, "class")
    writer.writeheader()
    writer.writerows(cells)
    split = {"method": "random", "ratios": {"train": 0.5, "test": 0.5}}
    output = run_job(
        tmp_path, text.getvalue(), columns=COLUMNS, features=FEATURES, label="y", split=split
    )
    parts = [output.stored(name) for name in output.counts]
    order = np.argsort(np.concatenate([part["id"] for part in parts]))
    stored = {
        name: np.concatenate([one[name] for one in parts])[order]
        for name in parts[0]
        if name != "y"
    }

    model = tf.saved_model.load(output.path / "serving/1")
    tensors = {
        name: tf.constant(
            [missing if row[name] is None else row[name] for row in values], spec.dtype
        )
        for name, spec in model.signatures["serving_default"].structured_input_signature[1].items()
        for missing in [np.nan if name == "x" else MISSING]
    }
    is_wide = output.manifest["columns"]["x"].get("wide")
    examples = [example_of(with_bits(row) if is_wide else row) for row in values]
    for served in [
        model.signatures["serving_default"](**tensors),
        model.signatures["serving_examples"](examples=tf.constant(examples)),
        pipeline.Dataset(output.path).transform(cells),
        pipeline.Dataset(output.path).transform(values),
    ]:
        np.testing.assert_equal({name: np.asarray(one) for name, one in served.items()}, stored)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    output = run_job(folder, SMALL_TEXT, **SMALL_CONFIG)
    return pipeline.Dataset(shutil.move(output.path, folder / "moved"))


@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_an_exported_regression_answers_in_real_units(tmp_path, small, library):
    keras = __import__(library)
    inputs = {"city": keras.Input([4])}
    layer = keras.layers.Dense(1, kernel_initializer="ones")
    small.export(keras.Model(inputs, layer(keras.layers.Dropout(0.5)(inputs["city"]))), tmp_path)
    served = tf.saved_model.load(tmp_path)
    assert served.signatures["serving_default"](city=tf.constant(["Oslo"]))["prediction"] == [300]


SERVE = """if True:
    import json, sys
    import tensorflow as tf
    model = tf.saved_model.load(sys.argv[1])
    serve, rows = model.signatures["serving_default"], json.load(sys.stdin)
    specs = serve.structured_input_signature[1]
    answer = serve(**{n: tf.constant([row[n] for row in rows], s.dtype) for n, s in specs.items()})
    assert "pipeline" not in sys.modules
    classes, scores = answer["class"].numpy().astype(str), answer["probabilities"].numpy()
    print(json.dumps([classes.tolist(), scores.tolist()]))
"""


@pytest.mark.slow
def test_from_adults_raw_files_to_a_served_model(tmp_path, data):
    import keras

    environment = {
        name: value for name, value in os.environ.items() if name != "TF_USE_LEGACY_KERAS"
    }
    example = [sys.executable, ROOT / "examples/adult_train.py", data / "adult", tmp_path]
    printed = subprocess.check_output(example, text=True, env=environment)
    assert float(printed.split("Test accuracy:")[1]) >= 0.84

    names = adult_config(data)["input"]["names"]
    frame = pd.read_csv(data / "adult/adult.test", names=names, skiprows=1, nrows=300)
    rows = frame.drop(columns="income").to_dict("records")
    features = pipeline.Dataset(tmp_path / "data").transform(rows)
    expected = np.asarray(keras.models.load_model(tmp_path / "model.keras")(features))[:, 0]
    shutil.rmtree(tmp_path / "data")
    serve = [sys.executable, "-c", SERVE, tmp_path / "served/1"]
    classes, scores = json.loads(subprocess.check_output(serve, input=json.dumps(rows), text=True))
    np.testing.assert_allclose(np.array(scores)[:, 1], expected, atol=1e-6)
    assert classes == np.where(expected > 0.5, ">50K", "<=50K").tolist()
