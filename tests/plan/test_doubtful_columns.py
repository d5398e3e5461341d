"""Columns whose plainest reading is the wrong one, or only one of several."""

import json

import numpy as np
import pandas as pd
import pytest

from pipeline.input import sources
from pipeline.plan import infer
from tests.harness import configured, read, write
from tests.tables import Stop


@pytest.mark.parametrize(
    ("name", "cells", "code", "readings"),
    [
        ("sales", ["76.586", "445"], "thousands_points", [[76586, 445], [76.586, 445]]),
        ("bay", ["12E3", "120E2"], "e_codes", [["12E3", "120E2"], [12000, 12000]]),
        ("account_id", ["4.10005E+15", "4.1E+15"], "rounded_ids", [[4.10005e15, 4.1e15]]),
    ],
)
def test_each_choice_of_a_stop_gives_its_reading(tmp_path, name, cells, code, readings):
    text = f"{name};n\n" + "".join(f"{cell};{at}\n" for at, cell in enumerate(cells))
    stop = Stop(read, tmp_path, text)
    assert stop.codes == [code]
    assert [read(tmp_path, text, **choice).values[name] for choice in stop.choices] == readings
    assert read(tmp_path, text, features={"n": "keep"}).codes == []


def test_another_columns_decimals_leave_no_doubt(tmp_path):
    assert read(tmp_path, "a,b\n76.586,0.5\n445,1.25\n").values["a"] == [76.586, 445]


@pytest.mark.parametrize("numbers", [2, 50])
def test_a_dash_among_numbers_is_missing(tmp_path, numbers):
    reading = read(tmp_path, "price,n\n" + "1.5,1\n" * numbers + "-,2\nNA,3\n")
    assert reading.values["price"] == [1.5] * numbers + [None, None]
    assert (reading.codes, reading.rejects) == (["dash_missing"], [])


def test_a_vector_that_numpy_has_printed(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(20, 12)).round(6)
    text = pd.DataFrame({"e": list(vectors), "n": range(20)}).to_csv(index=False)
    reading = read(tmp_path, text)
    assert reading.config.columns["e"].shape == (12,)
    np.testing.assert_allclose(reading.values["e"], vectors, rtol=1e-6)


def test_a_bracket_among_words_is_a_word(tmp_path):
    lists = [[f"w{number}", "x"] for number in range(20)] + [["see", "[", "1", "]"]]
    lines = "".join(json.dumps({"words": words}) + "\n" for words in lists)
    reading = read(tmp_path, {"a.jsonl": lines})
    assert (reading.values["words"], reading.config.columns["words"].shape) == (lists, (None,))


def test_codes_keys_and_their_histories_are_not_scaled(tmp_path):
    codes = ["userid", "store_nbr", "id_shop", "sku", "buyer", "film"]
    numbers = np.random.default_rng(0).integers(1, 9, (100, len(codes) + 2))
    rows = pd.DataFrame(numbers, columns=[*codes, "paid", "step"])
    side = write(tmp_path, "film,minutes\n" + "".join(f"{n},{n}.5\n" for n in range(1, 9)))
    config = {
        "join": {"files": str(side), "key": "film"},
        "history": {"seen": {"of": "film", "by": "buyer", "order_by": "step", "last": 3}},
    }
    settings = configured(tmp_path, rows.to_csv(index=False), config)
    features = infer.resolve(settings, sources.find(settings.input)).config.features
    scaled = {name for name, chain in features.items() if chain[0].op != "vocabulary"}
    assert scaled == {"paid", "step", "minutes"}
