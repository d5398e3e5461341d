"""Spellings of one category, and labels of two numbers, in the sample and beyond it."""

import numpy as np
import pandas as pd
import pytest

from tests.harness import ALL_TRAIN, read
from tests.steps import Steps
from tests.tables import Stop

RANDOM = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "x": RANDOM.normal(size=300).round(3),
        "plan": RANDOM.choice(["basic", "Plus Two", "pro"], 300),
        "day": RANDOM.integers(20240101, 20240129, 300),
        "y": RANDOM.choice([-1, 1], 300),
    }
)
UNSAMPLED = 150


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr("pipeline.plan.infer.sample.MAX_ROWS", 128)


def steps_of(folder, rows, **config):
    return Steps(folder, rows.to_csv(index=False), label="y", **config)


def stored(steps):
    return {
        split: {name: values.tolist() for name, values in steps.stored(split).items()}
        for split in steps.counts
    }


@pytest.mark.parametrize("is_sampled", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_other_spellings_give_the_records_of_a_clean_file(tmp_path, request, is_sampled):
    if not is_sampled:
        request.getfixturevalue("small_sample")
    dirty = CLEAN.copy()
    basic, plus = (dirty.index[dirty.plan == plan][50:] for plan in ("basic", "Plus Two"))
    dirty.loc[basic[:3], "plan"] = ["BASIC", "basic.", "ｂａｓｉｃ"]
    dirty.loc[plus[:2], "plan"] = ["plus two", "Plus  Two"]
    steps = steps_of(tmp_path, dirty)
    assert len(steps.plan.config.columns["plan"].replace) == 5
    assert "merged_spellings" in steps.codes and len(steps.explanations) == (not is_sampled)
    assert stored(steps) == stored(steps_of(tmp_path, CLEAN))


@pytest.mark.parametrize(
    "config",
    [
        {"columns": {"plan": "string"}},
        {"features": {"plan": "keep"}},
        {"features": {"plan": "tokens"}},
        {"split": {"key": "plan"}},
        {"filters": [{"column": "plan", "none_of": ["BASIC"]}]},
    ],
)
def test_spellings_stay_where_the_config_may_depend_on_them(tmp_path, config):
    reading = read(tmp_path, "plan,n\n" + "basic,1\n" * 5 + "BASIC,2\n", **config)
    assert (reading.config.columns["plan"].replace, reading.codes) == ({}, [])


def test_a_label_of_two_numbers_is_stored_as_0_and_1(tmp_path):
    steps = steps_of(tmp_path, CLEAN, split=ALL_TRAIN, output={"shuffle": False})
    assert steps.stored()["y"].tolist() == (CLEAN.y > 0).tolist()
    assert steps.fitted("y")["classes"] == ["-1", "1"] and "two_classes" in steps.codes
    declared = read(tmp_path, CLEAN.to_csv(index=False), label="y", columns={"y": "int"})
    assert declared.config.label.classes is None


def test_a_third_number_beyond_the_sample_is_not_rejected(tmp_path, small_sample):
    rows = CLEAN.assign(y=CLEAN.y.where(CLEAN.index != UNSAMPLED, 0))
    steps = steps_of(tmp_path, rows)
    assert len(steps.explanations) == 1 and steps.plan.config.label.classes is None
    assert sum(steps.counts.values()) == len(rows)


def test_a_doubtful_century_beyond_the_sample_stops(tmp_path, small_sample):
    born = np.where(CLEAN.index == UNSAMPLED, "13/01/45", "13/01/85")
    assert Stop(steps_of, tmp_path, CLEAN.assign(born=born)).codes == ["two_digit_years"]


def test_reading_eight_digits_as_dates_moves_no_row(tmp_path):
    as_dates, as_numbers = (
        steps_of(tmp_path, CLEAN, columns=columns) for columns in ({}, {"day": "int"})
    )
    assert as_dates.plan.config.columns["day"].type == "timestamp"
    assert as_dates.raw("test")["x"] == as_numbers.raw("test")["x"]
