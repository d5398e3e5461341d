"""No key of an earlier release's output gets another split. Both outputs are of 40 customers."""

import shutil

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.cli import commands
from tests.harness import ROOT, Output
from tests.tables import Stop, built, records, saved

FIXTURES = ROOT / "tests/fixtures"
BY_ID, BY_WHOLE_ROW = FIXTURES / "format-4-key", FIXTURES / "format-4-default"
CUSTOMERS = pd.read_csv(FIXTURES / "customers.csv", dtype=str)


def splits_of(output):
    return records(output).set_index("customer_id").split.to_dict()


def appended(folder, earlier, rows):
    output = shutil.copytree(earlier, folder / "output")
    pipeline.build({"input": {"files": saved(folder, rows)}}, output, append=True)
    return Output(output)


@pytest.mark.parametrize(
    ("key", "in_train"),
    [
        ("customer_id", "2 3 4 7 11 12 17 20 22 24 31 33 34 35 36 37 38 42 43 45 51 53 55 58"),
        ("city", "2 22 38"),
    ],
)
def test_a_key_of_whole_numbers_or_words_has_the_split_that_bd57fce_gave(tmp_path, key, in_train):
    split = {"key": key, "ratios": {"train": 0.4, "test": 0.6}}
    found = records(built(tmp_path, CUSTOMERS, features={"customer_id": "keep"}, split=split))
    numbers = found[found.split == "train"].customer_id - 1000
    assert sorted(numbers) == list(map(int, in_train.split()))


def test_an_append_keeps_each_such_key_on_its_side(tmp_path):
    output = appended(tmp_path, BY_ID, CUSTOMERS[20:].assign(city="Oslo"))
    found = records(output)
    assert len(found) == 80 and output.manifest["format_version"] == 5
    assert found.groupby("customer_id").split.nunique().max() == 1
    assert splits_of(Output(BY_ID)).items() <= splits_of(output).items()


@pytest.mark.parametrize("earlier", [BY_WHOLE_ROW, FIXTURES / "format-4"], ids=["key", "dedupe"])
def test_an_append_stops_where_a_hash_has_changed(tmp_path, earlier):
    assert Stop(appended, tmp_path, earlier, CUSTOMERS[40:]).codes == ["changed_hash"]
    assert Output(tmp_path / "output").manifest == Output(earlier).manifest


def test_transform_from_stops_too_and_its_advice_applies_the_graph(tmp_path):
    stop = Stop(built, tmp_path, CUSTOMERS, transform_from=str(BY_WHOLE_ROW))
    config = {"transform_from": str(BY_WHOLE_ROW), **stop.choices[0]}
    scored = records(Output(tmp_path / pipeline.build(config, tmp_path / "scored").path))
    stored = records(Output(BY_WHOLE_ROW)).merge(scored, on="customer_id")
    assert stop.codes == ["changed_hash"] and set(scored.split) == {"scored"}
    assert len(stored) == 40 and stored.city_x.equals(stored.city_y)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-4-default", "format-4", "format-4-join"])
def test_a_model_on_an_output_of_the_release_scores_what_it_stored(tmp_path, name):
    """The outputs are a plain one, an appended one, and one with a join and a tokenizer."""
    import keras

    folder = FIXTURES / name
    assert commands.execute(["verify", str(folder)]) == 0
    data = pipeline.Dataset(folder)
    batches = [next(data.numpy(split, 100))[0] for split in ("train", "eval", "test")]
    stored = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
    ids = stored.pop("customer_id")
    inputs = {
        key: keras.Input(values.shape[1:], dtype=values.dtype, name=key)
        for key, values in stored.items()
    }
    parts = [
        keras.layers.Flatten()(keras.ops.cast(part, "float32")) / 50 for part in inputs.values()
    ]
    model = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(keras.ops.concatenate(parts, 1)))
    data.export(model, tmp_path / "served")

    rows = CUSTOMERS.set_index("customer_id", drop=False).loc[ids.astype(str)]
    rows = rows.reset_index(drop=True).drop(columns="churned")
    for key, values in data.transform(rows).items():
        np.testing.assert_array_equal(values, stored.get(key, ids))
    join = {"join": {"files": str(FIXTURES / "plans.csv"), "key": "plan"}} if "join" in name else {}
    answers = data.predict(tmp_path / "served", rows, carry="customer_id", **join)
    assert answers["customer_id"].tolist() == ids.tolist()
    np.testing.assert_allclose(answers["probabilities"][:, 1], model(stored)[:, 0], atol=1e-6)
