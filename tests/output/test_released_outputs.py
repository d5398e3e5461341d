"""An output of each format version, made of the sample's first 60 rows, still opens whole."""

import csv

import numpy as np
import pytest

import pipeline
from pipeline.cli import commands
from pipeline.output.manifest import FORMAT_VERSION
from tests.harness import ROOT
from tests.steps import Steps
from transforms.lazy import tf

FIXTURES = ROOT / "tests/fixtures"
PLANS = {"files": str(FIXTURES / "plans.csv"), "key": "plan"}
FOLDERS = [FIXTURES / f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]
FOLDERS.append(FIXTURES / "format-4-join")
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda one: one.name)


def stored(data):
    """Returns the features and the label of every record, in the order of the file."""
    batches = [next(data.numpy(split, 100)) for split in ("train", "eval", "test")]
    batches = [{**features, "churned": label} for features, label in batches]
    columns = {name: np.concatenate([one[name] for one in batches]) for name in batches[0]}
    return {name: values[columns["customer_id"].argsort()] for name, values in columns.items()}


def test_it_verifies_loads_transforms_and_serves(folder):
    assert commands.execute(["verify", str(folder)]) == 0
    with open(FIXTURES / "customers.csv") as file:
        rows = list(csv.DictReader(file))
    records = stored(data := pipeline.Dataset(folder))
    assert records["customer_id"].tolist() == [int(row["customer_id"]) for row in rows]
    assert list(data.inverse("churned", records["churned"])) == [row["churned"] for row in rows]
    transformed = data.transform(rows)
    for name, values in records.items():
        np.testing.assert_array_equal(transformed[name], values)
    example = tf.train.Example()
    example.features.feature["city"].bytes_list.value.append(rows[0]["city"].encode())
    example.features.feature["customer_id"].int64_list.value.append(1)
    for feature in data.manifest["features"].values():
        for name in feature.get("prepared", ()):
            example.features.feature.get_or_create(name)
    model = tf.saved_model.load(str(folder / "serving/1"))
    served = model.signatures["serving_examples"](tf.constant([example.SerializeToString()]))
    assert served["city"].numpy().tolist() == [records["city"][0]]


@pytest.mark.slow
def test_its_graph_applies_to_new_data(folder, tmp_path):
    join = {"join": PLANS} if "join" in folder.name else {}
    again = Steps(tmp_path, FIXTURES / "customers.csv", transform_from=str(folder), **join).output()
    np.testing.assert_equal(stored(pipeline.Dataset(again.path)), stored(pipeline.Dataset(folder)))


@pytest.mark.slow
def test_its_graph_is_exported(folder, tmp_path):
    (data := pipeline.Dataset(folder)).export(None, tmp_path)
    with open(FIXTURES / "customers.csv") as file:
        rows = list(csv.DictReader(file))
    signature = tf.saved_model.load(str(tmp_path)).signatures["serving_strings"]
    names = signature.structured_input_signature[1]
    # A tokenizer that runs before the graph is the caller's to apply.
    prepared = {
        name for one in data.manifest["features"].values() for name in one.get("prepared", ())
    }
    cells = {name: ["[]" if name in prepared else row[name] for row in rows] for name in names}
    served, records = (
        signature(**{name: tf.constant(one) for name, one in cells.items()}),
        stored(data),
    )
    for name in "customer_id", "city":
        np.testing.assert_array_equal(served[name], records[name])
