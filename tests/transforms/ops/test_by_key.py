import numpy as np
import pandas as pd
import pytest

from pipeline.errors import ConfigError
from tests.harness import ALL_TRAIN, APART, TINY
from tests.steps import Steps


def sales(rows, seed):
    random = np.random.default_rng(seed)
    shop = random.zipf(1.5, rows) % 40
    price = np.round(random.normal(shop * 100, 1 + shop), 1)
    frame = pd.DataFrame({"shop": [f"s{one}" for one in shop], "open": shop % 3, "price": price})
    frame.loc[::17, "shop"], frame.loc[::13, "price"] = "", np.nan
    return frame.assign(id=range(rows))


def built(tmp_path, features, **config):
    frames = {"train": sales(300, 0), "test": sales(200, 1)}
    for name, frame in frames.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    files = {name: str(tmp_path / f"{name}.csv") for name in frames}
    features, config = {"id": "keep", **features}, {"split": APART, **config}
    steps = Steps(tmp_path, input={"files": files}, features=features, sizes=TINY, **config)
    stored = {name: pd.DataFrame(steps.stored(name)).sort_values("id") for name in frames}
    return frames, stored


@pytest.mark.parametrize("share", [False, True])
@pytest.mark.slow
def test_frequency_equals_value_counts(tmp_path, share):
    frames, stored = built(tmp_path, {"shop": {"op": "frequency", "share": share}})
    counts = frames["train"]["shop"].replace("", None).value_counts(normalize=share)
    for split, frame in frames.items():
        expected = frame["shop"].map(counts).fillna(0)
        np.testing.assert_allclose(stored[split]["shop"], expected, rtol=1e-6)


@pytest.mark.parametrize("by", [["shop"], ["shop", "open"]])
@pytest.mark.slow
def test_z_score_by_key_equals_a_group_by(tmp_path, by):
    frames, stored = built(tmp_path, {"price": {"op": "z_score", "by": by, "flag_missing": True}})
    prices = frames["train"]["price"]
    groups = prices.groupby([frames["train"][name] for name in by])
    statistics = pd.DataFrame({"mean": groups.mean(), "std": groups.std(ddof=0).replace(0, np.nan)})
    for split, frame in frames.items():
        own = frame.join(statistics, on=by)
        mean, std = own["mean"].fillna(prices.mean()), own["std"].fillna(prices.std(ddof=0))
        expected = ((frame["price"] - mean) / std).fillna(0)
        np.testing.assert_allclose(stored[split]["price"], expected, rtol=1e-5, atol=1e-6)
        np.testing.assert_array_equal(stored[split]["price_missing"], frame["price"].isna())


@pytest.mark.slow
def test_z_score_by_a_derived_key_goes_between_other_ops(tmp_path):
    chain = [{"op": "clip", "min": 0}, "log1p", {"op": "z_score", "by": "odd"}, "min_max"]
    frames, stored = built(tmp_path, {"price": chain}, derive={"odd": "open = 1"})
    train = frames["train"]
    logs = np.log1p(train["price"].clip(lower=0))
    scores = logs.groupby(train["open"] == 1).transform(lambda x: (x - x.mean()) / x.std(ddof=0))
    expected = (scores.fillna(0) - scores.min()) / (scores.max() - scores.min())
    np.testing.assert_allclose(stored["train"]["price"], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("by", "message"), [("shops", "mean 'shop'"), ("price", "cannot be a key")]
)
def test_a_key_is_a_column_of_categories(tmp_path, by, message):
    with pytest.raises(ConfigError, match=message):
        built(tmp_path, {"price": {"op": "z_score", "by": by}})


def test_features_share_one_vocabulary_with_lists(tmp_path):
    text = "film,seen\nb,a|c|a\nd,a|b\nb,\n"
    shared = {"op": "vocabulary", "vocabulary": "films"}
    features = {
        "film": shared,
        "seen": shared,
        "any": {**shared, "op": "multi_hot", "column": "seen"},
    }
    columns, output = {"seen": {"type": "string", "separator": "|"}}, {"shuffle": False}
    steps = Steps(
        tmp_path, text, columns=columns, features=features, split=ALL_TRAIN, output=output
    )
    stored = steps.stored()
    assert stored["film"].tolist() == [3, 5, 3]
    assert [list(row) for row in stored["seen"]] == [[2, 4, 2], [2, 3], []]
    assert stored["any"][1].tolist() == [0, 0, 1, 1, 0, 0]
