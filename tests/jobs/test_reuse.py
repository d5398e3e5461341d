"""`transform_from`."""

import io

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.output import verification
from tests.harness import TABLE_FEATURES, run_job, table_text, write

NEW = pd.read_csv(io.StringIO(table_text(600, seed=1)))


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    features = {**TABLE_FEATURES, "id": {"op": "keep", "fill": 0}}
    return run_job(
        tmp_path_factory.mktemp("earlier"), table_text(600), features=features, label="y"
    )


def again(tmp_path, earlier, frame, **options):
    files = {"scored": str(write(tmp_path, frame.to_csv(index=False, **options)))}
    return run_job(tmp_path, input={"files": files}, transform_from=str(earlier.path))


def test_the_same_data_gives_the_same_shards(tmp_path, earlier):
    output = run_job(tmp_path, table_text(600), transform_from=str(earlier.path))
    assert output.checksums == earlier.checksums and not output.warnings


def test_new_data_needs_no_label_and_no_header(tmp_path, earlier):
    output = again(tmp_path, earlier, NEW.drop(columns="y"), header=False, sep=";")
    stored = output.stored("scored")
    expected = pipeline.Dataset(earlier.path).transform(NEW.drop(columns="y").to_dict("records"))
    np.testing.assert_equal(stored, {name: one[stored["id"]] for name, one in expected.items()})
    assert output.fitted("x") == earlier.fitted("x") and not output.warnings
    assert set(next(iter(pipeline.Dataset(output.path).load("scored")))) == set(TABLE_FEATURES)
    assert not list(verification.faults(str(output.path)))


def test_drift_unknown_values_and_new_classes_are_reported(tmp_path, earlier):
    frame = NEW.assign(x=NEW.x + 3, word=NEW.word.mask(NEW.id % 3 == 0, "new"))
    output = again(tmp_path, earlier, frame.assign(y=NEW.y.mask(NEW.id == 7, "maybe")))
    assert "x" in output.noticed("drift") and "id" not in output.noticed("drift")
    assert "word" in output.noticed("unknown_values")
    assert [row["line"] for row in output.rejects] == [9]


def test_a_column_that_the_graph_needs_is_named(tmp_path, earlier):
    with pytest.raises(pipeline.ConfigError, match="needs the column 'word'"):
        again(tmp_path, earlier, NEW.drop(columns="word"))
