"""A row keeps its split when a column's type changes."""

import shutil

import pytest

from pipeline.config import loading, rendering
from pipeline.formats import sources
from pipeline.planning import inference
from tests.harness import ROOT, write
from tests.steps import Steps

FIXTURES = ROOT / "tests/fixtures"
INTS = [str(row * 7 % 50) for row in range(200)]


def splits_with(folder, spare, **config):
    text = "id,spare\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(spare))
    steps = Steps(folder, text, features={"id": "keep"}, **config)
    found = {row: name for name in steps.counts for row in steps.raw(name)["id"].to_pylist()}
    return steps, [found[row] for row in range(len(spare))]


@pytest.mark.parametrize("split", [{}, {"key": "spare"}])
@pytest.mark.parametrize("floats", [[*INTS, "1.5"], [f"{one}.0" for one in INTS]])
def test_ints_that_are_inferred_as_floats_move_no_row(tmp_path, floats, split):
    steps, after = splits_with(tmp_path, floats, split=split)
    assert steps.plan.config.columns["spare"].type == "float"
    assert "hashes `3.0` as it does `3`" in steps.context.warnings[0]
    assert after[:200] == splits_with(tmp_path, INTS, split=split)[1]


@pytest.mark.parametrize(
    ("kind", "late"), [("float", "{}.5"), ("string", "x{}"), ("float64", "{}.5")]
)
def test_the_kept_config_holds_the_rows_under_any_new_type(tmp_path, kind, late):
    first, before = splits_with(tmp_path, INTS, split={"key": "spare"})
    kept = rendering.settings_of(first.plan.config)["split"]
    assert kept["hash_as"] == {"spare": "int"}
    cells = [*INTS, *map(late.format, range(200))]
    _, after = splits_with(tmp_path, cells, split=kept, columns={"spare": kind})
    assert after[:200] == before
    assert 140 < after[200:].count("train") < 180


def test_real_fractions_and_declared_types_are_hashed_as_they_are(tmp_path):
    halves = [str(int(one) / 2) for one in INTS]
    assert splits_with(tmp_path, halves)[0].plan.key_types == {"id": "int", "spare": "float"}
    declared = splits_with(tmp_path, INTS, columns={"spare": "float"})[0]
    assert declared.plan.key_types["spare"] == "float"


def test_a_rebuild_hashes_as_the_output_that_it_replaces(tmp_path):
    output = shutil.copytree(FIXTURES / "format-1", tmp_path / "output")
    files = write(tmp_path, "customer_id,age\n" + "1001,30\nabc,40\nx,50\n" * 9)
    config = loading.load({"input": {"files": files}, "split": {"key": "customer_id"}})
    fresh, rebuilt = (
        inference.resolve(config, sources.find(config.input), one) for one in (None, str(output))
    )
    assert fresh.config.split.hash_as == {"customer_id": "string"}
    assert rebuilt.config.split.hash_as == {"customer_id": "int"}
    assert "'customer_id' is hashed as int" in rebuilt.warnings[-1]


def test_a_rebuild_with_another_choice_says_that_rows_move(tmp_path):
    split = {"key": "customer_id", "hash_as": {"customer_id": "float"}}
    config = loading.load({"input": {"files": str(FIXTURES / "customers.csv")}, "split": split})
    resolved = inference.resolve(config, sources.find(config.input), str(FIXTURES / "format-1"))
    assert "and as int in the output that this one replaces" in resolved.warnings[-1]


def test_a_pcollection_is_hashed_as_the_output_that_it_replaces():
    config = loading.load({"columns": {"customer_id": "float"}})
    resolved = inference.without_sample(config, str(FIXTURES / "format-1"))
    assert resolved.config.split.hash_as == {"customer_id": "int"}


def test_equal_ints_that_are_hashed_as_text_share_the_split_of_their_plain_spelling(tmp_path):
    split = {"key": "spare", "hash_as": {"spare": "string"}}
    plain = [*INTS, ""]
    _, as_text = splits_with(tmp_path, plain, split=split, columns={"spare": "string"})
    spellings = [*plain, *(f"0{one}" for one in INTS), "NA"]
    _, as_ints = splits_with(tmp_path, spellings, split=split, columns={"spare": "int"})
    assert as_ints == 2 * as_text


@pytest.mark.parametrize(
    "cells",
    [
        [f"${one},000.50" for one in range(1, 200)],
        [f"2024-03-01 10:00:{one % 60:02} UTC" for one in range(200)],
        ["Yes", "yes", "No", "no"] * 50,
    ],
    ids=["currency", "utc", "answers"],
)
@pytest.mark.parametrize("split", [{}, {"method": "random"}])
def test_text_that_inference_makes_more_of_is_hashed_as_that_text(tmp_path, cells, split):
    cells = [f'"{cell}"' for cell in cells]
    steps, inferred = splits_with(tmp_path, cells, split=split)
    assert steps.plan.key_types["spare"] == "text"
    assert inferred == splits_with(tmp_path, cells, columns={"spare": "string"}, split=split)[1]


def test_a_rebuild_with_a_longer_key_says_that_rows_move(tmp_path):
    config = loading.load(
        {
            "input": {"files": str(FIXTURES / "customers.csv")},
            "split": {"key": ["customer_id", "age"]},
        }
    )
    resolved = inference.resolve(config, sources.find(config.input), str(FIXTURES / "format-1"))
    assert "`split: {key: [customer_id]}`" in resolved.warnings[-1]
