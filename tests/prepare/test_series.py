"""Windows on the steps of a series, against pandas."""

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import ConfigError, DataError
from tests.harness import ALL_TRAIN, TINY
from tests.steps import Steps
from tests.tables import Stop, pasted

CLOCKS = {
    "7d": ("2024-01-05", "7D", None),
    "1mo": ("2023-10-31", "ME", None),
    "3mo": ("2019-01-01", "QS", None),
    "1d": ("2024-03-01 08:00", "D", "America/New_York"),
    "1h": ("2024-03-30 18:00", "h", "Europe/Oslo"),
}


def series_with_gaps(every, seed=0):
    """Returns three series that lack some of their steps, and the times of all steps."""
    start, frequency, zone = CLOCKS[every]
    times, random = (
        pd.date_range(start, periods=24, freq=frequency, tz=zone),
        np.random.default_rng(seed),
    )
    table = pd.DataFrame({"shop": np.repeat(list("abc"), 24), "at": [*times] * 3})
    table = table.assign(sales=random.integers(1, 99, 72) + 0.5, price=random.integers(1, 9, 72))
    return table[random.random(72) < 0.8].sample(frac=1, random_state=seed), times


def stepped(tmp_path, table, zone=None, **config):
    windows = {"series": "shop", "order_by": "at", "length": 3, "horizon": 2}
    config = {
        "label": "sales",
        "columns": {"at": {"type": "timestamp", "zone": zone, "wide": True}},
        "features": {"sales": "z_score", "price": "keep", "shop": "keep", "at": "keep"},
        "split": ALL_TRAIN,
        **config,
        "windows": windows | config.get("windows", {}),
    }
    return Steps(tmp_path, table.to_csv(index=False), **config)


def windows_in(steps, split="train"):
    rows = steps.raw(split).to_pylist()
    return sorted((row["shop"][0], row["at"], row["sales"], row["price"]) for row in rows)


def by_pandas(table, times, fill):
    for shop, rows in table.groupby("shop"):
        rows = rows.set_index("at").reindex(times).loc[rows["at"].min() : rows["at"].max()]
        rows = (
            rows if fill is None else rows.fillna(fill).assign(is_read=rows.sales.notna()).ffill()
        )
        for start in range(len(rows) - 4):
            window = rows[start : start + 5]
            has_labels = fill is None or "sales" in fill or window.is_read[3:].all()
            if window.sales.notna().all() and has_labels:
                micros = window.index.as_unit("us").asi8.tolist()
                yield shop, micros, window.sales.tolist(), window.price.tolist()


@pytest.mark.parametrize(
    ("every", "fill", "seed"),
    [
        ("1mo", {"sales": 0}, 0),
        ("1d", {"price": 0}, 1),
        ("7d", None, 2),
        *(
            pytest.param(every, fill, 3, marks=pytest.mark.slow)
            for every in CLOCKS
            for fill in (None, {"sales": 0, "price": -1})
        ),
    ],
)
def test_windows_equal_pandas(tmp_path, every, fill, seed):
    table, times = series_with_gaps(every, seed)
    windows, sizes = {"every": every, "fill": fill}, {"sizes": TINY} if seed == 3 else {}
    steps = stepped(tmp_path, table, CLOCKS[every][2], windows=windows, **sizes)
    expected, counts = sorted(by_pandas(table, times, fill)), steps.prepared.row_counts
    assert windows_in(steps) == expected

    held = {(shop, time) for shop, window_times, *_ in expected for time in window_times}
    micros = table["at"].dt.as_unit("us").astype("int64")
    is_held = np.array([key in held for key in zip(table.shop, micros, strict=True)])
    assert (counts.filtered, counts.filled) == ((~is_held).sum(), len(held) - is_held.sum())
    assert steps.fitted("sales")["mean"] == pytest.approx(table.sales[is_held].mean())


@pytest.mark.parametrize("every", CLOCKS)
def test_gaps_stop_the_run_with_the_step_to_paste(tmp_path, every):
    stop = Stop(stepped, tmp_path, series_with_gaps(every)[0], CLOCKS[every][2])
    assert stop.codes == ["series_gaps"]
    assert [choice["windows"]["every"] for choice in stop.choices] == [every, every, "row"]


def test_no_window_closes_over_a_rejected_row(tmp_path):
    table = pd.DataFrame({"shop": "a", "at": range(12), "price": 1, "sales": range(12)})
    table["sales"] = table.sales.mask(table["at"] == 5)
    config = {"columns": {}, "input": {"max_rejected": 0.1}}
    stop = Stop(stepped, tmp_path, table, **config)
    skip, fill, by_row = (pasted(config, one) for one in stop.choices)
    skipping, by_row = stepped(tmp_path, table, **skip), stepped(tmp_path, table, **by_row)
    filling = stepped(
        tmp_path, table, **pasted(fill, Stop(stepped, tmp_path, table, **fill).allowance)
    )
    assert [times[0] for _, times, *_ in windows_in(skipping)] == [0, 6, 7]
    assert (filling.counts, by_row.counts) == ({"train": 8}, {"train": 7})


def test_events_at_any_times_are_no_series_with_gaps(tmp_path):
    days = np.cumsum(np.random.default_rng(0).integers(1, 9, 60))
    table = pd.DataFrame({"shop": "a", "at": days, "price": 1, "sales": days})
    assert stepped(tmp_path, table, columns={}).counts == {"train": 56}


def test_a_filled_step_is_in_the_split_of_its_time(tmp_path):
    days = pd.date_range("2024-01-01", periods=20).delete([11, 12, 13, 14])
    table = pd.DataFrame({"shop": "a", "at": days, "price": 1, "sales": 1.5})
    windows = {"every": "1d", "fill": {"sales": 0}}
    steps = stepped(tmp_path, table, windows=windows, split={"cuts": {"test": "-7d"}})
    assert steps.counts == {"train": 13 - 4, "test": 7 - 1}


@pytest.mark.parametrize(
    ("windows", "error", "message"),
    [
        ({"every": "2d"}, DataError, "not a whole number of steps apart"),
        ({"every": "1s", "fill": {}}, DataError, "The limits are 100 for each row"),
        ({"every": 7}, ConfigError, "must be a duration"),
        ({"fill": {"sales": 0}}, ConfigError, "needs the step"),
        ({"every": "7d", "fill": {"shop": "x"}}, ConfigError, "cannot be given a value"),
        ({"every": "7d", "known": "sales"}, ConfigError, "not known in advance"),
    ],
)
def test_steps_that_cannot_be_are_refused(tmp_path, windows, error, message):
    with pytest.raises(error, match=message):
        stepped(tmp_path, series_with_gaps("7d")[0], windows=windows)
