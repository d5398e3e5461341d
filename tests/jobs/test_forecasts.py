"""A forecast's window is the same in the records, in `predict` and in a served model."""

import subprocess
import sys
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest

import pipeline
from tests.harness import ALL_TRAIN, ROOT, command
from tests.jobs.test_runners import on_flink
from tests.prepare.test_series import series_with_gaps
from tests.tables import built, records, saved
from transforms.lazy import tf

WINDOWS = {"series": "shop", "order_by": "at", "length": 4, "horizon": 2, "every": "1mo"}
FEATURES = {
    "sales": "keep",
    "price": "keep",
    "shop": "keep",
    "month": {"op": "calendar", "column": "at", "part": "day_of_year"},
}


def echo(data):
    """Returns a model that answers with its inputs."""
    inputs = {
        name: keras.Input(entry["shape"], dtype=entry["dtype"], name=name)
        for name, entry in data.manifest["features"].items()
        if name not in ("sales", "shop")
    }
    return keras.Model(inputs, {f"saw_{name}": values + 0 for name, values in inputs.items()})


def request(rows):
    return {
        "shop": tf.constant(rows.shop),
        "at": tf.constant(rows["at"].dt.as_unit("s").astype("int64")),
        "sales": tf.constant(rows.sales, tf.float32),
        "price": tf.constant(rows.price.fillna(-(2**63)).astype("int64")),
    }


@pytest.mark.parametrize(
    ("fill", "known"),
    [
        ({"sales": 0}, ["price", "at"]),
        pytest.param({"sales": 0}, ["at"], marks=pytest.mark.slow),
        pytest.param({"sales": 0, "price": 0}, [], marks=pytest.mark.slow),
        pytest.param(None, ["price"], marks=pytest.mark.slow),
    ],
)
def test_the_last_window_is_served_and_scored_as_it_is_stored(tmp_path, fill, known):
    times = pd.date_range("2023-10-31", periods=12, freq="ME")
    table = pd.DataFrame({"shop": np.repeat(["a", "b"], 12), "at": [*times] * 2})
    table = table.assign(sales=np.arange(24) + 0.5, price=np.arange(24) * 3)
    table = table.drop([1, 14, *([7, 18, 19] if fill else [])])
    windows = WINDOWS | {"fill": fill, "known": known}
    output = built(
        tmp_path, table, label="sales", features=FEATURES, windows=windows, split=ALL_TRAIN
    )
    data, stored = pipeline.Dataset(output.path), records(output)
    last = stored[stored.sales.map(lambda sales: sales[1] in (11.5, 23.5))].sort_values("shop")
    assert last.sales.tolist() == [[10.5, 11.5], [22.5, 23.5]]
    assert ("price_future" in last) == ("price" in known) and ("is_filled" in last) == bool(fill)
    if "price" in known:
        assert last.price_future.tolist() == [[30, 33], [66, 69]]
    if fill:
        assert last.is_filled.tolist() == [[0, 1, 0, 0], [1, 1, 0, 0]]
        assert last.sales_past.tolist() == [[6.5, 0, 8.5, 9.5], [0, 0, 20.5, 21.5]]
    assert command("verify", output.path).returncode == 0

    past, coming = table[table["at"] < times[-2]], table[table["at"] >= times[-2]]
    coming = coming.drop(columns="sales") if "price" in known else coming[:0]
    data.export(echo(data), tmp_path / "model")
    served = tf.saved_model.load(tmp_path / "model").signatures["serving_default"]
    answers = served(**request(pd.concat([coming, past[::-1]]).sort_values("shop")))
    scores = (
        data.predict(tmp_path / "model", coming, past=past)
        if len(coming)
        else data.predict(tmp_path / "model", past)
    )
    order = np.argsort(scores["shop"])
    for name in last.columns.drop(["split", "sales", "shop"]):
        assert answers[f"saw_{name}"].numpy().tolist() == last[name].tolist(), name
        assert scores[f"saw_{name}"][order].tolist() == last[name].tolist(), name
    assert (scores["at"] == times[-3]).all()
    if "price" in known:
        with pytest.raises(tf.errors.InvalidArgumentError, match="rows of the horizon"):
            served(**request(past))
    if not fill:
        with pytest.raises(tf.errors.InvalidArgumentError, match="have a gap"):
            served(**request(pd.concat([past.drop(8), coming])))


@pytest.mark.slow
def test_a_model_of_even_series_refuses_a_request_with_a_gap(tmp_path):
    days = pd.date_range("2024-01-01", periods=12)
    table = pd.DataFrame({"shop": "a", "at": days, "sales": np.arange(12.0) / 2, "price": 1})
    config = {"label": "sales", "features": FEATURES, "windows": WINDOWS | {"every": None}}
    data = pipeline.Dataset(built(tmp_path, table, split=ALL_TRAIN, **config).path)
    data.export(echo(data), tmp_path / "model")
    served = tf.saved_model.load(tmp_path / "model").signatures["serving_default"]
    assert served(**request(table))["saw_sales_past"].numpy().tolist() == [[4, 4.5, 5, 5.5]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="have a gap"):
        served(**request(table.drop(9)))


@pytest.mark.slow
def test_flink_gives_the_same_shards(tmp_path):
    table = series_with_gaps("1mo")[0]
    costs = saved(tmp_path, series_with_gaps("1mo", 1)[0])
    config = {
        "input": {"files": saved(tmp_path, table)},
        "label": "sales",
        "history": {
            "spent": {
                "from": costs,
                "of": "price",
                "by": "shop",
                "order_by": "at",
                "last": 2,
                "delay": "9d",
            }
        },
        "features": FEATURES | {"spent": "vocabulary"},
        "windows": WINDOWS | {"fill": {"sales": 0}, "known": ["price"]},
        "split": {"cuts": {"test": "-20w"}},
        "checks": {"allow": {"stale_steps": ["spent"]}},
        "output": {"format": "sequence_example"},
    }
    assert on_flink(tmp_path, config).checksums == built(tmp_path, table, **config).checksums


@pytest.mark.slow
def test_the_walmart_example_beats_repeating_the_last_week(tmp_path, data):
    [archive] = (data / "timeseries/walmart").glob("*.zip")
    subprocess.run([sys.executable, ROOT / "examples/forecast.py", archive, tmp_path], check=True)
    with zipfile.ZipFile(archive) as files, files.open("train.csv.zip") as file:
        sales = pd.read_csv(file, compression="zip")
    weeks = sales.pivot(index=["Store", "Dept"], columns="Date", values="Weekly_Sales")

    def by_series(answers):
        index = pd.MultiIndex.from_arrays([answers["Store"], answers["Dept"]])
        return pd.DataFrame(answers["prediction"], index).reindex(weeks.index).to_numpy()

    forecast = by_series(np.load(tmp_path / "forecast.npz"))
    assert np.nansum(forecast[:, 0]) == pytest.approx(weeks.iloc[:, -1].sum(), rel=0.1)

    is_held = sales.Date >= weeks.columns[-4]
    with pytest.warns(UserWarning):
        answers = pipeline.Dataset(tmp_path / "data").predict(
            tmp_path / "served/1", sales[is_held].drop(columns="Weekly_Sales"), past=sales[~is_held]
        )
    truth = weeks.iloc[:, -4:].to_numpy()
    errors, naive = abs(by_series(answers) - truth), abs(weeks.iloc[:, -5:-4].to_numpy() - truth)
    is_compared = np.isfinite(errors + naive)
    print(f"Dollars: {errors[is_compared].mean():.0f} against {naive[is_compared].mean():.0f}")
    assert is_compared.sum() > 11_000 and errors[is_compared].mean() < naive[is_compared].mean()
