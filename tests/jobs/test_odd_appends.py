"""A bad day's file gives a finding, on which an append can stop. Its advice can be followed."""

import shutil

import numpy as np
import pandas as pd
import pytest

import pipeline
from tests.harness import Output, run_job
from tests.tables import Stop

pytestmark = pytest.mark.slow

CONFIG = {
    "label": "y",
    "features": {"amount": "z_score", "n": "z_score", "shop": "vocabulary", "day": "calendar"},
}


def day(number, rows=400):
    random = np.random.default_rng(number)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 1000 * number,
            "amount": random.lognormal(3, 0.5, rows).round(2),
            "day": f"2024-01-{number + 1:02}",
            "n": random.integers(9, size=rows),
            "shop": random.choice(["Oslo", "Rome", "Lima"], rows),
            "y": random.integers(2, size=rows),
        }
    )


def saved(folder, rows):
    rows.to_json(path := folder / "day.jsonl", orient="records", lines=True)
    return path


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    return run_job(folder, saved(folder, day(0)), append=True, **CONFIG).path


@pytest.fixture
def append(tmp_path, first):
    output = shutil.copytree(first, tmp_path / "copy" / "output")

    def appended(rows, **config):
        return run_job(tmp_path, saved(tmp_path, rows), to=output, append=True, **config)

    appended.output = Output(output)
    return appended


NEW = day(1)
BAD_DAYS = [
    ("drift", NEW.assign(amount=NEW.amount * 100)),
    ("drift", NEW.assign(amount=NEW.amount.where(NEW.id % 20 > 0, NEW.amount * 1000))),
    ("mostly_empty", NEW.assign(amount=None)),
    ("constant", NEW.assign(y=0)),
    ("unknown_values", NEW.assign(shop="Kyiv")),
    ("few_rows", NEW[:5]),
    ("repeated_rows", day(0)[::-1]),
    ("unknown_spellings", NEW.assign(shop=NEW.shop.str.lower())),
    ("sentinel", NEW.assign(amount=NEW.amount.where(NEW.id % 20 > 0, -999))),
    ("absent_key", NEW[:15].rename(columns={"amount": "price"})),
]
GATE = {"fail_on": [code for code, _ in BAD_DAYS]}


@pytest.mark.parametrize(("code", "rows"), BAD_DAYS, ids=GATE["fail_on"])
def test_a_bad_day_stops_at_the_gate_and_changes_nothing(append, code, rows):
    before = append.output.manifest
    assert code in Stop(append, rows, checks=GATE).codes
    assert append.output.manifest == before


def test_a_good_day_passes_the_gate(append):
    assert append(NEW, checks=GATE).manifest["rows"]["written"] == 800


def test_an_append_may_make_a_column_optional(append):
    rows = NEW.drop(columns="amount")
    [choice] = Stop(append, rows).choices
    assert append(rows, **choice).manifest["rows"]["written"] == 800


def test_an_append_advises_no_type_that_it_would_refuse(append):
    with pytest.raises(pipeline.DataError, match="new graph") as raised:
        append(NEW.assign(n=NEW.n + 0.5))
    assert "type to float" not in str(raised.value)
