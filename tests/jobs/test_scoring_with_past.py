"""Scoring new rows after a past gives the features of one build on all rows."""

import numpy as np
import pandas as pd
import pytest

import pipeline
from tests.harness import ALL_TRAIN
from tests.steps import Steps
from tests.tables import records, saved

pytestmark = pytest.mark.slow
EARLIER = {"by": "user", "order_by": "t"}
FILLED = {"op": "keep", "fill": -1}


def events(random):
    """Returns rows in the order of time, with gaps, copies and rows that filters drop."""
    count = 160
    rows = pd.DataFrame(
        {
            "user": random.choice(["ann", "bob", "cy", "di"], count),
            "item": random.integers(0, 12, count),
            "t": np.cumsum(random.integers(1, 4, count)),
            "x": np.where(random.random(count) < 0.1, np.nan, random.normal(5, 3, count).round(2)),
            "status": random.choice(["ok", "void"], count, p=[0.8, 0.2]),
            "y": random.integers(0, 9, count) + 0.5,
        }
    )
    return pd.concat([rows, rows.sample(15, random_state=random)]).sort_values("t")


def drawn_config(random, folder):
    items = pd.DataFrame({"item": range(10), "price": random.integers(1, 99, 10) + 0.25})
    prices = pd.concat([items.assign(since=since, price=items.price + since) for since in (0, 250)])
    joins = [
        {"files": saved(folder, items), "key": "item"},
        {"files": saved(folder, items), "key": "item", "serving": "given"},
        {"files": saved(folder, prices), "key": "item", "as_of": {"t": "since"}},
    ]
    filters = [{"column": "status", "one_of": ["ok"]}, {"where": "x IS NULL OR x > 1"}]
    histories = {
        "seen": {"of": "item", "last": 3},
        "spent": {"of": "price", "aggregate": "sum", "within": 40},
        "mean": {"of": "x", "aggregate": "mean"},
        "count": {"aggregate": "count"},
    }
    chosen = random.choice(list(histories), 2, replace=False).tolist()
    return {
        "label": "y",
        "join": [joins[random.integers(3)]],
        "filters": [rule for rule in filters if random.random() < 0.7],
        "dedupe": [True, ["user", "t"]][random.integers(2)],
        "history": {name: histories[name] | EARLIER for name in chosen},
        "features": {"t": "keep", "x": "z_score", "price": FILLED, "user": "vocabulary"}
        | dict.fromkeys(chosen, FILLED),
        "split": ALL_TRAIN,
    }


def whole_and_past(folder, rows, past, config):
    """Returns the records of all rows, and the past's output with the same graph."""
    whole = Steps(folder, input={"files": saved(folder, rows)}, **config).output()
    again = {"input": {"files": saved(folder, past)}, "transform_from": str(whole.path), "past": []}
    return records(whole), pipeline.Dataset(Steps(folder, **again).output().path)


def as_lists(column):
    return [np.asarray(value).tolist() for value in column]


@pytest.mark.parametrize("seed", range(5))
def test_rows_without_labels_get_the_features_of_the_whole_build(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows, config = events(random), drawn_config(random, tmp_path)
    config["filters"].append({"where": "y > 0"})
    cut = random.choice(rows.t[60:140])
    past, new = rows[rows.t < cut], rows[rows.t >= cut].sample(frac=1, random_state=random)
    stored, data = whole_and_past(tmp_path, rows, past, config)
    new = new.drop(columns="y") if seed % 2 else new.assign(y=None)
    answers = data.predict(None, saved(tmp_path, new), past=saved(tmp_path, past))
    expected, order = stored[stored.t >= cut].sort_values("t"), np.argsort(answers["t"])
    assert len(expected) > 5
    for name in config["features"]:
        assert as_lists(answers[name][order]) == as_lists(expected[name]), name


@pytest.mark.parametrize("seed", range(3))
def test_the_latest_window_is_that_which_the_whole_build_has_before_the_next_row(tmp_path, seed):
    random = np.random.default_rng(100 + seed)
    rows, config = events(random), drawn_config(random, tmp_path)
    config["windows"] = {"series": "user", "order_by": "t", "length": 4}
    config["history"] = {"count": {"aggregate": "count", **EARLIER}}
    config["features"] = {"t": "keep", "x": "z_score", "price": FILLED, "count": "keep"}
    cut, end = rows.t.iloc[70], rows.t.iloc[random.integers(100, 130)]
    past, new = rows[rows.t < cut], rows[rows.t.between(cut, end)]
    stored, data = whole_and_past(tmp_path, rows, past, config)
    answers = data.predict(None, new.sample(frac=1, random_state=random), past=past)
    assert sorted(answers["user"]) == sorted(set(rows.user))
    by_last_time = stored.set_index(stored.t.str[-1])
    expected = by_last_time.loc[answers["t"][:, -1]]
    for name in [*config["features"], "y_past"]:
        assert as_lists(answers[name]) == as_lists(expected[name]), name
    users = rows.drop_duplicates("t").set_index("t").user
    known = by_last_time.index[by_last_time.index <= end]
    assert sorted(answers["t"][:, -1]) == sorted(known.to_series().groupby(users).max())
