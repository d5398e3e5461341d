"""A value is parsed once, at full precision, and rounded only when a feature is stored."""

import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest

import pipeline
from tests.harness import ALL_TRAIN, Output
from tests.tables import Stop, all_train, built, config_of, pasted, records, saved
from transforms.lazy import tf

MONEY = {
    "billed": [1250000.05, 300000.01, 500000.01, 99.99],
    "paid": [1250000.00, 300000.00, 500000.00, 99.98],
}
NOON = "2024-01-01 12:00:00"
AROUND_NOON = ["2024-01-01 11:59:59.5", NOON, f"{NOON}.4", f"{NOON}.9"]


def signatures(output, folder):
    pipeline.Dataset(output.path).export(None, folder / "served")
    return tf.saved_model.load(str(folder / "served"))


def test_sql_sees_every_digit_in_filters_labels_and_features_and_at_serving(tmp_path):
    config = {"derive": {"short": "paid < billed", "owed": "billed - paid"}, "label": "short"}
    config |= {"filters": [{"where": "billed > paid"}], "features": {"owed": "keep"}}
    found, output = all_train(tmp_path, MONEY, **config)
    owed = np.float32(np.subtract(MONEY["billed"], MONEY["paid"])).tolist()
    assert (found.short.tolist(), found.owed.tolist()) == ([1] * 4, owed)
    assert config_of(output)["columns"]["billed"] == {"type": "float", "wide": True}

    model, ids = signatures(output, tmp_path), tf.range(4, dtype=tf.int64)
    cells = {
        name: tf.constant(list(map(str, one))) for name, one in {**MONEY, "i": range(4)}.items()
    }
    raw = {"billed": tf.constant(MONEY["billed"], tf.float64), "paid": tf.constant(MONEY["paid"])}
    assert model.signatures["serving_strings"](**cells)["owed"].numpy().tolist() == owed
    assert model.signatures["serving_default"](i=ids, **raw)["owed"].numpy().tolist() == owed
    assert (
        pipeline.Dataset(output.path).transform(pd.DataFrame(MONEY).assign(i=0))["owed"].tolist()
        == owed
    )


def test_a_function_gets_exact_derived_columns_and_the_usual_types(tmp_path):
    def function(raw):
        assert raw["billed"].dtype == raw["owed"].dtype == "float32"
        return {"i": raw["i"], "owed": raw["owed"]}

    rows = {**MONEY, "i": range(4)}
    config = {"derive": {"owed": "billed - paid"}, "preprocessing_fn": function}
    found = records(built(tmp_path, splits={"train": rows}, **config)).sort_values("i")
    np.testing.assert_allclose(found.owed, [0.05, 0.01, 0.01, 0.01], rtol=1e-6)


@pytest.mark.parametrize("kind", ["float", "float64"])
def test_scaling_keeps_apart_values_that_float32_would_merge(tmp_path, kind):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"start": 1.7e9 + random.uniform(0, 100, 60).round(3)})
    table["lon"] = (-122.3 + random.uniform(0, 0.001, 60)).round(7)
    table["lat"] = (47.6 + random.uniform(0, 0.001, 60)).round(5)
    found, _ = all_train(
        tmp_path,
        table,
        columns=dict.fromkeys(table, kind),
        features=dict.fromkeys(table, "z_score"),
    )
    np.testing.assert_allclose(
        found[list(table)], (table - table.mean()) / table.std(ddof=0), atol=1e-6
    )


def test_a_raw_tensor_stays_narrow_where_no_result_needs_more(tmp_path):
    random = np.random.default_rng(0)
    table = {"long": random.normal(size=50), "short": random.normal(size=50).round(3)}
    table["at"] = pd.Timestamp(NOON) + pd.to_timedelta(random.integers(10**6, size=50), "ms")
    features = {"long": "z_score", "twice": "keep", "at": "calendar"}
    _, output = all_train(tmp_path, table, derive={"twice": "2 * short"}, features=features)
    assert config_of(output)["columns"] == {
        "long": "float",
        "short": "float",
        "at": "timestamp",
        "i": "int",
    }


def test_the_config_of_an_output_with_wide_columns_is_up_to_date_and_so_is_the_given_one(tmp_path):
    config = {
        "input": {"files": {"train": saved(tmp_path, MONEY)}},
        "derive": {"d": "billed - paid"},
    }
    first = pipeline.build(config, tmp_path / "output").manifest["run"]
    assert pipeline.build(config, tmp_path / "output").manifest["run"] == first
    assert (
        pipeline.build(tmp_path / "output/config.yaml", tmp_path / "output").manifest["run"]
        == first
    )


def test_new_data_that_an_earlier_graph_would_round_stops(tmp_path):
    config = {"derive": {"owed": "billed - paid"}, "features": {"owed": "keep"}}
    _, narrow = all_train(tmp_path, {"billed": [9.5, 7.25], "paid": [1.5, 2.5]}, **config)
    new = {"scored": {**MONEY, "i": range(4)}}
    assert Stop(built, tmp_path, splits=new, transform_from=str(narrow.path)).codes == [
        "rounded_values"
    ]


def test_a_history_and_a_column_derived_from_a_float64_are_exact(tmp_path):
    table = {"user": 1, "n": [123456789, 123456790], "t": [1700000001.25, 1700000061.5]}
    found, _ = all_train(
        tmp_path,
        table,
        columns={"t": "float64"},
        history={"top": {"of": "n", "by": "user", "order_by": "later", "aggregate": "max"}},
        derive={"later": "t + 1", "rise": "n - top"},
        features={"rise": {"op": "keep", "fill": 0}, "later": "min_max"},
    )
    assert (found.rise.tolist(), found.later.tolist()) == ([0, 1], [0, 1])


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ({"column": "t", "max": NOON}, [0, 1]),
        ({"column": "t", "min": f"{NOON}.5"}, [3]),
        ({"where": f"t > TIMESTAMP '{NOON}'"}, [2, 3]),
    ],
)
def test_filters_see_microseconds(tmp_path, rule, kept):
    assert all_train(tmp_path, {"t": AROUND_NOON}, filters=[rule])[0].i.tolist() == kept


def test_sql_histories_and_the_keys_of_joins_see_microseconds(tmp_path):
    side = saved(tmp_path, {"t": AROUND_NOON[1::2], "v": [1, 2]})
    found, output = all_train(
        tmp_path,
        {"t": AROUND_NOON, "user": 1},
        join={"files": side, "key": "t", "serving": "lookup"},
        derive={"local": "t + INTERVAL 1 HOUR", "gap": f"epoch(t - TIMESTAMP '{NOON}')"},
        history={"n": {"by": "user", "order_by": "local", "aggregate": "count"}},
        features={"v": {"op": "keep", "fill": -1}, "gap": "keep", "n": "keep"},
    )
    assert (found.v.tolist(), found.n.tolist()) == ([-1, 1, -1, 2], [0, 1, 2, 3])
    np.testing.assert_allclose(found.gap, [-0.5, 0, 0.4, 0.9], rtol=1e-7)
    rows = [{"t": time, "i": 0, "n": 0} for time in AROUND_NOON]
    assert pipeline.Dataset(output.path).transform(rows)["v"].tolist() == [-1, 1, -1, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="send microseconds"):
        seconds = tf.constant([1_704_110_400], tf.int64)
        signatures(output, tmp_path).signatures["serving_default"](t=seconds, i=seconds, n=seconds)


HOUR_AND_DAY = {
    part: {"op": "calendar", "column": "at", "part": part} for part in ("hour", "weekday")
}


def test_the_one_offset_of_a_column_is_its_clock(tmp_path):
    times = ["2024-03-01T23:30:00-08:00", "2024-03-04T08:00:00-08:00"]
    found, output = all_train(tmp_path, {"at": times}, features=HOUR_AND_DAY)
    assert (found.hour.tolist(), found.weekday.tolist()) == ([23, 8], [4, 0])
    assert config_of(output)["columns"]["at"]["zone"] == "-08:00"


@pytest.mark.parametrize("sampled_rows", [20_000, 4])
def test_several_offsets_stop_until_the_zone_is_set(tmp_path, monkeypatch, sampled_rows):
    monkeypatch.setattr("pipeline.plan.infer.sample.MAX_ROWS", sampled_rows)
    times = pd.date_range("2024-01-01 08:00", periods=366, freq="D", tz="Australia/Sydney")
    stop = Stop(all_train, tmp_path, {"at": times}, features=HOUR_AND_DAY)
    in_utc, _ = all_train(tmp_path, {"at": times}, features=HOUR_AND_DAY, **stop.choices[0])
    assert (stop.codes, in_utc.hour.tolist()) == (
        ["several_offsets"],
        list(times.tz_convert("UTC").hour),
    )


def test_a_zone_reads_local_times_and_gives_the_calendar_and_sql_their_clock(tmp_path):
    times = pd.date_range("2024-03-30 23:30", periods=300, freq="17h", tz="Australia/Sydney")
    expressions = {
        "month": 'month("at")',
        "since": "epoch(\"at\" - TIMESTAMP '2024-01-01 00:00:00')",
        "midnight": 'epoch("at") - epoch(date_trunc(\'day\', "at"))',
        "days": "\"at\"::DATE - DATE '2024-01-01'",
    }
    found, output = all_train(
        tmp_path,
        {"at": times.tz_localize(None)},
        columns={"at": {"zone": "Australia/Sydney"}},
        derive=expressions,
        features=HOUR_AND_DAY | dict.fromkeys(expressions, "keep"),
    )
    start = pd.Timestamp("2024-01-01", tz="Australia/Sydney")
    assert found.hour.tolist() == list(times.hour) and found.month.tolist() == list(times.month)
    np.testing.assert_allclose(found.since, (times - start).total_seconds(), rtol=1e-7)
    assert found.midnight.tolist() == list((times - times.normalize()).total_seconds())
    assert found.days.tolist() == list(times.dayofyear - 1)
    cells = {"at": tf.constant(times.strftime("%Y-%m-%d %H:%M").tolist()), "i": tf.fill([300], "0")}
    served = signatures(output, tmp_path).signatures["serving_strings"](**cells)
    assert served["since"].numpy().tolist() == found.since.tolist()


def test_the_zone_of_a_parquet_column_is_its_clock(tmp_path):
    times = pd.date_range("2024-01-01 08:00", periods=366, freq="D", tz="Australia/Sydney")
    config = {"features": HOUR_AND_DAY, "split": ALL_TRAIN}
    pipeline.build(config, tmp_path / "output", data=pd.DataFrame({"at": times}))
    assert set(records(Output(tmp_path / "output")).hour) == {8}


DAYS = pd.to_datetime(["2022-06-01", "2023-01-01", "2024-06-01"])


@pytest.mark.parametrize(
    ("cells", "spelling", "bound"),
    [
        (DAYS, {}, 2023),
        (DAYS, {}, 20230101),
        (DAYS, {}, datetime.date(2023, 1, 1)),
        (DAYS.strftime("%d/%m/%Y"), {"format": "%d/%m/%Y"}, "31/12/2022"),
        (DAYS.as_unit("ms").astype(np.int64), {"format": "epoch_ms"}, 1_672_531_200_000),
        (DAYS.as_unit("ms").astype(np.int64), {"format": "epoch_ms"}, "2023-01-01"),
    ],
)
def test_a_bound_is_read_as_the_cells_are_or_as_iso_8601(tmp_path, cells, spelling, bound):
    config = {"columns": {"day": {"type": "timestamp", **spelling}}, "features": {"i": "keep"}}
    config["split"] = {"method": "time", "column": "day", "cuts": {"test": bound}}
    config["filters"] = [{"column": "day", "max": "2030-01-01"}]
    found = records(built(tmp_path, {"day": cells, "i": range(3)}, **config)).sort_values("i")
    assert found.split.tolist() == ["train", "test", "test"]


@pytest.mark.parametrize(("spelling", "bound"), [({}, 1_672_531_200), ({"format": "epoch"}, 2023)])
def test_a_bound_in_another_spelling_is_refused(tmp_path, spelling, bound):
    config = {"columns": {"day": {"type": "timestamp", **spelling}}}
    with pytest.raises(pipeline.ConfigError, match="2024-01-31"):
        all_train(tmp_path, {"day": DAYS}, filters=[{"column": "day", "min": bound}], **config)


def test_a_cell_is_valid_beside_any_other(tmp_path):
    table = {
        "t": ["9999-12-31", "2024-01-01T00:00:00.1234567"],
        "m": ["[1,2,3,4]", "[[1,2],[3,4]]"],
    }
    columns = {"t": "timestamp", "m": {"type": "int", "shape": [2, 2]}}
    found, _ = all_train(tmp_path, table, columns=columns, features=dict.fromkeys(table, "keep"))
    expected = duckdb.sql("SELECT epoch(DATE '9999-12-31'), epoch(DATE '2024-01-01')").fetchall()[0]
    assert (tuple(found.t), found.m.tolist()) == (expected, [[1, 2, 3, 4]] * 2)


def test_making_one_history_a_feature_changes_no_other(tmp_path):
    table = {"user": 1, "t": [1, 1, 2], "a": [1, 2, 0], "b": [2, 1, 0]}
    history = {f"last_{of}": {"of": of, "by": "user", "order_by": "t", "last": 1} for of in "ab"}
    alone, both = (
        all_train(tmp_path, table, history=history, features=dict.fromkeys(names, "keep"))[0]
        for names in (["last_b"], ["last_a", "last_b"])
    )
    assert alone.last_b.tolist() == both.last_b.tolist()
    assert both.last_a[2] + both.last_b[2] in ([1, 2], [2, 1])


def test_a_label_outside_its_ops_domain_rejects_its_row(tmp_path):
    config = {"label": "sales", "features": {"sales": ["log1p", "z_score"]}}
    table = {"sales": [100, 200, -223, 400]}
    found, output = all_train(tmp_path, table, input={"max_rejected": 0.5}, **config)
    assert [row["line"] for row in output.rejects] == [4]
    np.testing.assert_allclose(
        pipeline.Dataset(output.path).inverse("sales", found.sales), [100, 200, 400], rtol=1e-5
    )


def test_an_input_outside_its_ops_domain_stops_in_any_split(tmp_path):
    splits = {"train": {"balance": [0, 10, 100]}, "test": {"balance": [-500]}}
    config = {"features": {"balance": "log1p"}}
    stop = Stop(built, tmp_path, splits=splits, **config)
    clipped, filled = (
        records(built(tmp_path, splits=splits, **pasted(config, one))).iloc[-1]
        for one in stop.choices
    )
    assert (stop.codes, clipped.balance, filled.balance_missing) == (["outside_domain"], 0, 1)


def test_so_does_a_fitted_value_outside_it(tmp_path):
    features = {"z": {"op": "z_score", "column": "x"}, "log": {"op": "log1p", "column": "z"}}
    stop = Stop(all_train, tmp_path, {"x": range(10)}, features=features)
    found, _ = all_train(
        tmp_path, {"x": range(10)}, **pasted({"features": features}, stop.choices[0])
    )
    np.testing.assert_allclose(found.log, np.log1p(found.z.clip(0)), rtol=1e-6)
