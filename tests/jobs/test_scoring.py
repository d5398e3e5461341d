"""`predict`, and `transform_from` with a past, against values that pandas computes."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import ConfigError, DataError
from pipeline.runtime.storage import copy_tree
from tests.dataset.test_any_client import constant_model
from tests.harness import ALL_TRAIN, run_job
from tests.jobs.test_runners import flink
from tests.steps import Steps
from tests.tables import Stop, pasted, records, saved

random = np.random.default_rng(0)
ORDERS = pd.DataFrame(
    {
        "order_id": range(1000, 1300),
        "shop": random.choice(["a", "b", "c"], 300),
        "t": range(300),
        "amount": random.integers(1, 50, 300),
        "status": random.choice(["ok", "ok", "void"], 300),
        "y": random.integers(0, 2, 300),
    }
)
PAST, TODAY = ORDERS[:250], ORDERS[250:]
FILLED = {"op": "keep", "fill": -1}
EARLIER = {"by": "shop", "order_by": "t"}
CONFIG = {
    "label": "y",
    "filters": [{"column": "status", "one_of": ["ok"]}, {"where": "y < 2"}],
    "dedupe": True,
    "history": {
        "spent": {"of": "amount", "aggregate": "sum", **EARLIER},
        "frauds": {"of": "y", "aggregate": "sum", **EARLIER},
    },
    "features": {"t": "keep", "spent": FILLED, "frauds": FILLED},
    "split": {"method": "time", "column": "t", "cuts": {"eval": 200, "test": 230}},
}


def sums_before(rows, column):
    """Returns the valid rows' sums over the earlier rows of their shop, by time."""
    valid = rows[rows.status == "ok"].set_index("t")
    return valid.groupby("shop")[column].transform(lambda own: own.fillna(0).cumsum().shift())


def steps(folder, rows, **config):
    config["input"] = {"files": saved(folder, rows), **config.get("input", {})}
    return Steps(folder, **config)


def output_of(folder, **config):
    return Steps(folder, **config).output()


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return steps(tmp_path_factory.mktemp("base"), PAST, **CONFIG).output()


def test_new_data_keeps_the_filters_the_dedupe_and_the_time_cuts(tmp_path, base):
    rows = pd.concat([ORDERS, ORDERS[:40]])
    output = steps(tmp_path, rows, transform_from=str(base.path), past=[]).output()
    stored = records(output).set_index("t").sort_index()
    expected = sums_before(ORDERS, "amount").fillna(-1)
    assert stored.spent.to_dict() == expected.to_dict()
    splits = np.select([stored.index < 200, stored.index < 230], ["train", "eval"], "test")
    assert stored.split.tolist() == splits.tolist()


def test_a_split_that_cannot_apply_again_stops(tmp_path):
    config = {"features": {"t": "keep"}, "split": {"method": "random"}}
    first = steps(tmp_path, ORDERS, **config).output()
    config = {"input": {"files": saved(tmp_path, ORDERS)}, "transform_from": str(first.path)}
    stop = Stop(Steps, tmp_path, **config)
    assert stop.codes == ["unrepeatable_split"]
    together, anew = (Steps(tmp_path, **pasted(config, choice)).counts for choice in stop.choices)
    assert together == {"scored": 300} and len(anew) == 3 and sum(anew.values()) == 300


def test_a_history_needs_its_past_and_carried_columns_stay_as_they_are(tmp_path, base):
    config = {"input": {"files": saved(tmp_path, TODAY)}, "transform_from": str(base.path)}
    config["carry"] = ["order_id", "t"]
    stop = Stop(Steps, tmp_path, **config)
    assert stop.codes == ["no_past"]
    for choice, known in zip(stop.choices, [ORDERS, TODAY], strict=True):
        output = output_of(tmp_path, **pasted(config, choice))
        stored = records(output).set_index("t_raw").sort_index()
        assert stored.spent.to_dict() == sums_before(known, "amount").loc[250:].fillna(-1).to_dict()
        assert (stored.order_id == stored.index + 1000).all()
        assert output.manifest["rows"].get("past", 0) == len(known) - len(TODAY)


def test_a_past_must_have_the_labels_and_none_of_the_new_rows(tmp_path, base):
    today, config = TODAY.drop(columns="y"), {"transform_from": str(base.path)}
    overlapping = Stop(steps, tmp_path, today, past=saved(tmp_path, ORDERS), **config)
    assert overlapping.codes == ["rows_in_past"]
    assert f"{(TODAY.status == 'ok').sum()} rows" in overlapping.message
    unlabelled = saved(tmp_path, PAST.drop(columns="y"))
    assert Stop(steps, tmp_path, today, past=unlabelled, **config).codes == ["unlabelled_past"]


def test_bad_rows_are_judged_apart_from_the_past_and_lost_rows_are_told(base):
    data, today = pipeline.Dataset(base.path), TODAY.astype({"amount": str})
    past = pd.concat([PAST.astype({"amount": str}), today[:1].assign(amount="much")])
    with pytest.warns(UserWarning) as warned:
        answers = data.predict(None, today, past=past)
    assert len(answers["t"]) == (TODAY.status == "ok").sum()
    assert [str(warning.message)[:12] for warning in warned] == ["0 of 50 rows", "Some rows ha"]
    with pytest.raises(DataError, match=r"(?s)1 of 1 rows.*the table, line 1.*\(0.01\)\.$"):
        data.predict(None, past[-1:], past=PAST, input={"max_rejected": 0.01})


@pytest.mark.parametrize("again", ["the file", "some of its rows"])
def test_no_row_gets_a_mean_of_its_own_label(tmp_path, again):
    rows = ORDERS.assign(card=random.integers(0, 200, 300).astype(str) + np.array("c"))
    features = {"t": "keep", "mean": {"op": "target_mean", "column": "card"}}
    first = steps(tmp_path, rows[:200], label="y", features=features).output()
    config = {"transform_from": str(first.path)}
    stop = Stop(steps, tmp_path, rows[:200] if again == "the file" else rows[150:], **config)
    assert stop.codes == ["fitted_rows"]
    assert sum(steps(tmp_path, rows[200:], **config).counts.values()) == 100


def test_the_command_scores_a_file_and_accounts_for_every_row(tmp_path, base, run):
    import keras

    inputs = {name: keras.Input((), dtype="float32", name=name) for name in ("spent", "frauds")}
    layer = keras.layers.Dense(1)
    model = keras.Model(inputs, layer(keras.ops.stack(list(inputs.values()), axis=1)))
    layer.set_weights([np.array([[0.001], [-0.05]]), np.zeros(1)])
    pipeline.Dataset(base.path).export(model, tmp_path / "served")
    today = pd.concat([TODAY, TODAY[:10]]).drop(columns="y").astype({"amount": str})
    today = pd.concat([today, pd.DataFrame([{"order_id": 1, "t": "soon", "status": "ok"}])])
    flags = ["--input", saved(tmp_path, today), "--past", saved(tmp_path, PAST)]
    flags += ["--model", tmp_path / "served", "--carry=order_id", "--output", tmp_path / "scores"]
    status, out, err = run("predict", base.path, *flags, "--set=input.max_rejected=0.1")
    assert status == 0, err

    scores = pd.read_parquet(tmp_path / "scores")
    known = pd.concat([PAST, TODAY.assign(y=np.nan)])
    spent, frauds = (sums_before(known, name).loc[250:] for name in ("amount", "y"))
    expected = 1 / (1 + np.exp(0.05 * frauds - 0.001 * spent))
    assert list(scores) == ["order_id", "class", "probabilities"]
    assert scores.order_id.tolist() == (expected.index + 1000).tolist()
    np.testing.assert_allclose(np.stack(scores.probabilities)[:, 1], expected, rtol=1e-5)
    assert scores["class"].tolist() == np.where(expected > 0.5, "1", "0").tolist()
    is_valid = pd.concat([TODAY, TODAY[:10]]).status == "ok"
    assert json.loads((tmp_path / "scores/_manifest.json").read_text())["rows"] == {
        "read": 311,
        "written": len(expected),
        "rejected": 1,
        "filtered": (~is_valid).sum(),
        "duplicates": is_valid[50:].sum(),
        "sampled_out": 0,
        "past": 250,
    }
    [rejected] = (tmp_path / "scores").glob("_rejected/*.jsonl")
    assert json.loads(rejected.read_text())["line"] == 62 and f"{len(expected)} scored" in out
    assert not list(tmp_path.glob(".*"))

    status, _, err = run("predict", base.path, *flags)
    assert status == 2 and "--overwrite" in err
    status, _, err = run("predict", base.path, *flags, "--overwrite", "--set=input.max_rejected=0")
    assert status == 1 and pd.read_parquet(tmp_path / "scores").order_id.equals(scores.order_id)


def test_scores_never_replace_other_files_and_a_model_must_have_the_graph(tmp_path, base, run):
    other = pipeline.Dataset(steps(tmp_path, ORDERS, features={"t": "z_score"}).output().path)
    other.export(constant_model({"t": ((), "float32")}, [1]), tmp_path / "served")
    flags = ["--input", saved(tmp_path, TODAY), "--set=past=[]", "--overwrite", "--output"]
    status, _, err = run("predict", base.path, *flags, tmp_path / "served")
    assert status == 2 and "Choose another" in err
    with pytest.raises(ConfigError, match="another graph"):
        pipeline.Dataset(base.path).predict(tmp_path / "served", TODAY, past=[])
    with pytest.raises(DataError, match=r"\[no_past\]"):
        pipeline.Dataset(base.path).predict(None, TODAY)


def test_a_forecast_starts_at_each_series_last_row_and_is_in_its_own_units(tmp_path):
    import keras

    days = pd.date_range("2024-01-01", periods=12).strftime("%Y-%m-%d")
    sales = pd.DataFrame(
        [
            (shop, day, scale * n)
            for shop, scale in [("a", 1), ("b", 100)]
            for n, day in enumerate(days)
        ],
        columns=["shop", "day", "units"],
    )
    config = {"label": "units", "features": {"units": {"op": "z_score", "by": "shop"}}}
    config["windows"] = {"series": "shop", "order_by": "day", "length": 3}
    data = pipeline.Dataset(steps(tmp_path, sales, split=ALL_TRAIN, **config).output().path)
    past = keras.Input([3], name="units_past")
    repeats_last = keras.Model({"units_past": past}, past[:, -1:])
    latest = [{"shop": "b", "day": "2024-01-13", "units": 777}]
    answers = data.predict(repeats_last, latest, past=sales)
    assert answers["shop"].tolist() == ["b"] and answers["day"] == np.datetime64("2024-01-13")
    np.testing.assert_allclose(answers["prediction"], [[777]], rtol=1e-5)
    with pytest.raises(DataError, match=r"\[no_past\]"):
        data.predict(None, latest)
    with pytest.raises(ConfigError, match="earlier values of 'units'"):
        data.predict(None, sales.drop(columns="units"))


def test_a_group_gets_one_answer_beside_its_key(tmp_path):
    config = {"label": "y", "features": {"amount": "keep"}, "group": EARLIER | {"max_rows": 200}}
    data = pipeline.Dataset(steps(tmp_path, ORDERS, split=ALL_TRAIN, **config).output().path)
    answers = data.predict(None, TODAY.drop(columns="y").sample(frac=1, random_state=0))
    found = {
        shop: own.tolist() for shop, own in zip(answers["shop"], answers["amount"], strict=True)
    }
    assert found == TODAY.groupby("shop").amount.agg(list).to_dict()


def test_the_same_frame_is_up_to_date(tmp_path):
    config = {"features": {"t": "keep"}}
    first = pipeline.build(config, tmp_path / "out", data=ORDERS).manifest
    assert pipeline.build(config, tmp_path / "out", data=ORDERS.copy()).manifest == first
    with pytest.raises(ConfigError, match="overwrite"):
        pipeline.build(config, tmp_path / "out", data=ORDERS[1:])


@pytest.mark.slow
def test_an_output_on_s3_opens_and_scores_go_there(tmp_path, s3, run):
    config = {"label": "y", "features": {"t": "keep"}, "split": ALL_TRAIN}
    config["input"] = {"files": saved(tmp_path, ORDERS)}
    run_job(tmp_path, to=f"{s3.root}/out", flags=s3.flags, **config)
    data = pipeline.Dataset(f"{s3.root}/out")
    assert sorted(next(data.numpy("train", 300))[0]["t"]) == ORDERS.t.tolist()
    assert data.transform([{"t": 7}])["t"].tolist() == [7]
    flags = ["--input", config["input"]["files"], "--output", f"{s3.root}/scores", *s3.flags]
    assert run("predict", f"{s3.root}/out", *flags)[0] == 0
    copy_tree(f"{s3.root}/scores", str(tmp_path / "scores"))
    assert pd.read_parquet(tmp_path / "scores").t.tolist() == ORDERS.t.tolist()


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("java") and shutil.which("mvn")), reason="needs Java and Maven"
)
def test_flink_gives_the_same_scores(tmp_path, base, run):
    model = constant_model({"spent": ((), "float32"), "t": ((), "int64")}, [0.25])
    pipeline.Dataset(base.path).export(model, tmp_path / "served", from_logits=False)
    flags = [base.path, "--model", tmp_path / "served", "--carry=order_id", "--carry=spent"]
    flags += ["--input", saved(tmp_path, TODAY), "--past", saved(tmp_path, PAST), "--output"]
    assert run("predict", *flags, tmp_path / "local")[0] == 0
    flink(tmp_path, "predict", *flags, tmp_path / "flink")
    scores = pd.read_parquet(tmp_path / "flink")
    pd.testing.assert_frame_equal(scores, pd.read_parquet(tmp_path / "local"))
    assert scores.spent.tolist() == sums_before(ORDERS, "amount").loc[250:].tolist()
