"""Stops on values that parse, and that would give wrong features."""

import json

import numpy as np
import pandas as pd
import pytest

from pipeline.checks.sentinels import sentinels_in
from tests.harness import ALL_TRAIN, write
from tests.steps import Steps
from tests.tables import Stop, pasted

TEMPERATURES = np.random.default_rng(0).normal(20, 3, 200).round(1)
IS_GAP = np.arange(200) % 10 == 0
WITH_SENTINEL = pd.DataFrame({"temp": np.where(IS_GAP, -999, TEMPERATURES), "n": range(200)})
TEXT = WITH_SENTINEL.to_csv(index=False)


def steps_of(folder, files, **config):
    return Steps(folder, files, **{"split": ALL_TRAIN, **config})


@pytest.mark.parametrize(
    "config",
    [
        {"features": {"t": {"op": "z_score", "column": "temp"}}},
        {"features": {"t": "z_score"}, "derive": {"t": "temp * 1"}},
        {"features": {"t": {"op": "z_score", "column": "temp"}}, "is_joined": True},
    ],
)
def test_a_sentinel_stops_until_it_is_missing(tmp_path, config):
    text, config = TEXT, dict(config)
    if config.pop("is_joined", False):
        config["join"] = [{"files": str(write(tmp_path, TEXT)), "key": "n"}]
        text = WITH_SENTINEL[["n"]].assign(x=0.5).to_csv(index=False)
    stop = Stop(steps_of, tmp_path, text, **config)
    [choice] = stop.choices
    mended = steps_of(tmp_path, text, **pasted(config, choice))
    assert stop.codes == ["sentinel"]
    assert mended.fitted("t")["mean"] == pytest.approx(TEMPERATURES[~IS_GAP].mean())
    assert steps_of(tmp_path, text, **config, **stop.allowance).codes == ["sentinel"]


def test_a_sentinel_among_labels_is_filtered_out(tmp_path):
    config = {"label": "temp", "features": {"n": "keep"}}
    [choice] = Stop(steps_of, tmp_path, TEXT, **config).choices
    labels = steps_of(tmp_path, TEXT, **config, **choice).raw()["temp"].to_pylist()
    assert sorted(labels) == sorted(TEMPERATURES[~IS_GAP])


def test_a_sentinel_that_sql_removes_and_ignored_token_labels_pass(tmp_path):
    config = {"derive": {"t": "nullif(temp, -999)"}, "features": {"t": "z_score"}}
    assert steps_of(tmp_path, TEXT, **config).codes == []
    rows = ({"ids": [101, 7 + n], "y": [-100, n % 13, -100]} for n in range(99))
    files = {"a.jsonl": "".join(json.dumps(row) + "\n" for row in rows)}
    assert steps_of(tmp_path, files, label="y").codes == []


def lines(key, rows, first=0):
    return "".join(json.dumps({"n": first + n, key: n + 0.5}) + "\n" for n in range(rows))


def test_a_json_key_that_a_later_file_lacks_stops(tmp_path):
    files = {"1.jsonl": lines("price", 100), "2.jsonl": lines("unit_price", 15, 100)}
    config = {"features": {"price": "z_score"}}
    stop = Stop(steps_of, tmp_path, files, **config)
    prices = steps_of(tmp_path, files, **config, **stop.choices[0]).raw()["price"]
    assert (stop.codes, np.isnan(prices).sum()) == (["absent_key"], 15)
    assert steps_of(tmp_path, files, features={"unit_price": "z_score"}).codes == ["new_column"]
    assert steps_of(tmp_path, files, features={"n": "keep"}).codes == []


def test_a_rare_json_key_may_be_absent_from_a_small_file(tmp_path):
    files = {"1.jsonl": lines("coupon", 5) + lines("x", 95, 5), "2.jsonl": lines("x", 20, 100)}
    assert steps_of(tmp_path, files).codes == []


def test_keys_that_differ_from_a_side_tables_in_case_stop(tmp_path):
    side = write(tmp_path, "k,v\n" + "".join(f"A{n},{n}.5\n" for n in range(4)))
    config = {"join": {"files": str(side), "key": "k"}, "features": {"v": "keep"}}
    text = "k,n\na0,0\nA1,1\na2,2\nB9,3\n"
    stop = Stop(steps_of, tmp_path, text, **config)
    joined = steps_of(tmp_path, text, **config, **stop.choices[0]).raw()["v"]
    assert stop.codes == ["key_spellings"]
    np.testing.assert_array_equal(np.sort(joined), [0.5, 1.5, 2.5, np.nan])
    assert Stop(steps_of, tmp_path, "k,n\nB1,0\nB2,1\n", **config).codes == ["no_match"]


@pytest.mark.slow
def test_a_held_out_file_in_other_spellings_stops(tmp_path):
    def built(**config):
        return Steps(
            tmp_path, input={"files": files}, features={"c": "vocabulary"}, **config
        ).output()

    texts = {"train": "c,n\n" + "Oslo,1\nOslo,2\nRome,3\n", "test": "c,n\nOSLO,4\nrome,5\n"}
    files = {split: str(write(tmp_path, text)) for split, text in texts.items()}
    stop = Stop(built)
    output = built(**stop.choices[0])
    assert stop.codes == ["unknown_spellings"]
    assert set(output.stored("test")["c"]) == set(output.stored()["c"])


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("others", "odd", "are_sentinels"),
    [
        (RANDOM.normal(2, 1, 800), [-200] * 200, True),
        (RANDOM.integers(600, 2000, 800), [-200] * 200, True),
        (RANDOM.integers(1, 90, 800), [9999] * 50 + [9998] * 10, True),
        (RANDOM.integers(1, 90, 800), [-999] * 3 + [-888], True),
        (RANDOM.integers(1, 900, 800), [-1] * 200, True),
        (RANDOM.integers(18, 80, 800), [-1] * 28, True),
        (RANDOM.integers(1, 900, 800), [365243] * 100, True),
        (RANDOM.integers(1, 900, 800), [15500] * 18, False),
        (RANDOM.integers(1000, 1100, 800), [0] * 200, False),
        (RANDOM.integers(1, 100, 800), [100] * 200, False),
        (RANDOM.integers(0, 4, 800), [-1] * 200, False),
        (RANDOM.normal(0, 1, 800).clip(-2), [-2] * 200, False),
    ],
)
def test_a_common_value_far_from_the_rest_is_a_sentinel(others, odd, are_sentinels):
    assert set(sentinels_in(np.append(others, odd))) == set(odd if are_sentinels else ())
