"""A job that runs every day: late labels, sampling, and refits that keep their ids."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pipeline
from tests.harness import ALL_TRAIN, ROOT, Output, command, run_job
from tests.jobs.test_runners import on_flink
from tests.prepare.tables import query
from tests.steps import Steps
from tests.tables import Stop, built, records, saved

SAMPLE = {"where": "y = 0", "keep": 0.25}


def payments(rows=2000, first=0):
    random = np.random.default_rng(first)
    table = pd.DataFrame({"id": range(first, first + rows), "user": random.integers(20, size=rows)})
    return table.assign(x=random.normal(size=rows).round(4), y=(random.random(rows) < 0.1) * 1)


def test_a_sample_leaves_histories_statistics_and_held_out_rows_as_they_are(tmp_path):
    config = {
        "label": "y",
        "history": {"n": {"by": "user", "order_by": "id", "aggregate": "count"}},
        "features": {"id": "keep", "n": "keep", "x": "z_score"},
    }
    whole, sampled = (built(tmp_path, payments(), **config, sample=one) for one in (None, SAMPLE))
    all_rows, kept = (records(one).set_index("id").sort_index() for one in (whole, sampled))
    pd.testing.assert_frame_equal(kept[all_rows.columns], all_rows.loc[kept.index])
    may_go = (all_rows.split == "train") & (all_rows.y == 0)
    assert set(all_rows.index[~may_go]) <= set(kept.index)
    assert (kept.sample_weight == np.where(may_go[kept.index], 4, 1)).all()
    assert kept.sample_weight.sum() == pytest.approx(2000, rel=0.08)
    assert sampled.manifest["rows"]["sampled_out"] == 2000 - len(kept)
    assert sampled.manifest["label"] == whole.manifest["label"]

    data = pipeline.Dataset(sampled.path)
    features, _, weights = next(iter(data.load("train", 64)))
    assert set(features) == {"id", "n", "x"} and set(weights.numpy()) == {1, 4}
    assert set(data.transform([{"id": 1, "n": 2, "x": 0.5}])) == {"id", "n", "x"}
    assert sampled.stored()["sample_weight"].shape == (sampled.counts["train"],)
    assert sampled.manifest["recipes"]["n"]["by"] == {"user": "user"}


@pytest.mark.slow
def test_an_append_samples_as_a_build_does_and_multiplies_a_given_weight(tmp_path):
    days = {
        f"{day}.csv": payments(400, 400 * day).assign(w=2.5).to_csv(index=False) for day in (0, 1)
    }
    config = {"label": "y", "weight": "w", "features": {"id": "keep"}, "sample": SAMPLE}
    first = run_job(tmp_path, {"0.csv": days["0.csv"]}, **config)
    appended, whole = (
        run_job(tmp_path, days, to=first.path, append=True),
        run_job(tmp_path, days, **config),
    )
    found, expected = (
        records(one).sort_values("id", ignore_index=True) for one in (appended, whole)
    )
    pd.testing.assert_frame_equal(found, expected, check_like=True)
    assert set(found.w) == {2.5, 10} and appended.manifest["rows"] == whole.manifest["rows"]
    assert appended.manifest["label"] == whole.manifest["label"]


@pytest.mark.slow
def test_new_data_is_sampled_too_unless_it_is_scored(tmp_path):
    base = built(tmp_path, payments(), label="y", features={"x": "z_score"}, sample=SAMPLE)
    later = built(tmp_path, payments(500, 5000), transform_from=str(base.path), carry="id")
    assert set(records(later).sample_weight) == {1, 4}
    assert len(pipeline.Dataset(base.path).predict(None, payments(50))["x"]) == 50
    assert [command("verify", one.path).returncode for one in (base, later)] == [0, 0]


@pytest.mark.slow
def test_flink_gives_the_same_shards(tmp_path):
    earlier = built(tmp_path, payments(50), label="y", features={"user": "vocabulary"})
    config = {"input": {"files": saved(tmp_path, payments())}, "label": "y", "sample": SAMPLE}
    config |= {"features": {"user": "vocabulary"}, "ids_from": str(earlier.path)}
    assert on_flink(tmp_path, config).checksums == built(tmp_path, payments(), **config).checksums


def customers(names, classes, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"who": random.choice(names, 300), "y": random.choice(classes, 300)})
    return table.assign(x=random.normal(size=300).round(5), text="to " + table.who)


def test_a_refit_keeps_ids_and_the_split_and_counts_the_new_ids(tmp_path):
    old, new = (
        customers(["ann", "bob", "cy"], ["no", "yes"], 0),
        customers(["al", "cy"], ["maybe", "yes"], 1),
    )
    config = {"label": "y", "features": {"x": "keep", "*": "infer"}, "drop": "text"}
    first = built(tmp_path, old, **config)
    today = pd.concat([old[old.who != "ann"], new]).assign(channel="web")
    second = built(tmp_path, today, ids_from=str(first.path), **config)
    both = records(first).merge(records(second), on="x")
    assert len(both) == (old.who != "ann").sum()
    for name in "split", "who", "y":
        assert (both[f"{name}_x"] == both[f"{name}_y"]).all(), name
    before, after = (pipeline.Dataset(one.path) for one in (first, second))
    assert after.inverse("who", range(6)).tolist() == [*before.inverse("who", range(5)), "al"]
    assert after.class_names == ["no", "yes", "maybe"]
    [finding] = (finding for finding in second.findings if finding["code"] == "new_ids")
    assert finding["counts"] == {"who": 1, "y": 1}


@pytest.mark.slow
def test_buckets_and_marks_keep_their_ids_over_several_refits(tmp_path):
    features = {
        "hashed": {"op": "vocabulary", "column": "who", "oov_buckets": 3},
        "hot": {"op": "one_hot", "column": "who"},
        "text": {"op": "tokens", "start": True, "end": True},
        "weights": {"op": "tfidf", "column": "text"},
    }
    probes = [{"who": who, "text": f"to {who}"} for who in ("ann", "bob", "stranger")]
    outputs, earlier = [], None
    for day, names in enumerate([["ann", "bob"], ["bob", "cy"], ["di", "ed"]]):
        rows = customers(names, ["no", "yes"], day)
        earlier = str(built(tmp_path, rows, label="y", features=features, ids_from=earlier).path)
        outputs.append(pipeline.Dataset(earlier))
    first, last = (data.transform(probes) for data in outputs[::2])
    for name in "hashed", "text", "weights":
        np.testing.assert_array_equal(list(first[name]), list(last[name]))
    np.testing.assert_array_equal(first["hot"], last["hot"][:, :4])
    [ids] = outputs[2].transform([{"who": "cy", "text": "cy di ed"}])["text"]
    assert len({*ids, *first["text"][0]}) == 7 and max(ids) < outputs[2].vocabulary_size("text")
    assert outputs[2].inverse("text", ids) == "cy di ed"


def test_a_refit_that_would_change_ids_or_sides_stops(tmp_path):
    rows = customers(["ann", "bob"], ["no", "yes"], 0)
    earlier = str(built(tmp_path, rows, label="y", features={"who": "vocabulary"}).path)
    config = {"label": "y", "features": {"who": "vocabulary"}, "ids_from": earlier}
    changes = {
        "changed_ids": {"features": {"who": {"op": "hash", "buckets": 9}}},
        "unrepeatable_split": {"split": {"method": "stratified"}},
    }
    for code, change in changes.items():
        assert Stop(built, tmp_path, rows, **config | change).codes == [code]
    reordered = {"label": {"column": "y", "classes": ["yes", "no"]}}
    assert Stop(built, tmp_path, rows, **config | reordered).codes == ["changed_ids"]
    with pytest.raises(pipeline.ConfigError, match="goes by the column 'x'"):
        built(tmp_path, rows.drop(columns="x"), **config)


@pytest.mark.slow
def test_scoring_takes_newer_files_of_a_historys_table(tmp_path):
    def history(amounts):
        paid = saved(tmp_path, {"user": 1, "id": range(len(amounts)), "amount": amounts})
        return {
            "spent": {
                "from": paid,
                "of": "amount",
                "by": "user",
                "order_by": "id",
                "aggregate": "sum",
            }
        }

    config = {"label": "y", "features": {"spent": {"op": "keep", "fill": 0}}, "split": ALL_TRAIN}
    data = pipeline.Dataset(built(tmp_path, payments(60), history=history([1.5, 2]), **config).path)
    rows = [{"id": 99, "user": 1, "x": 0.5}]
    assert data.predict(None, rows)["spent"].tolist() == [3.5]
    assert data.predict(None, rows, history=history([1.5, 2, 4]))["spent"].tolist() == [7.5]


@pytest.mark.slow
def test_loans_sum_their_accounts_transactions_as_duckdb_does(tmp_path, data):
    loans, paid = (data / f"credit/berka/{name}_comp.csv" for name in ("loan", "trans"))
    date = {"date": {"type": "timestamp", "format": "%y%m%d", "first_year": 1950}}
    spent = {"from": {"files": str(paid), "columns": date}, "of": "amount", "by": "account_id"}
    spent |= {"order_by": "date", "aggregate": "sum", "within": "90d"}
    features = {"loan_id": "keep", "spent": {"op": "keep", "fill": 0}}
    config = {"columns": date, "history": {"spent": spent}, "features": features}
    found = records(run_job(tmp_path, loans, **config)).sort_values("loan_id")
    day = "strptime({}.date::VARCHAR, '%y%m%d')".format
    expected = query(
        f"""SELECT coalesce(sum(p.amount), 0) AS spent FROM l LEFT JOIN p
        ON l.account_id = p.account_id AND {day("p")} < {day("l")}
            AND {day("p")} >= {day("l")} - INTERVAL 90 DAY GROUP BY loan_id ORDER BY loan_id""",
        l=pd.read_csv(loans, sep=";"),
        p=pd.read_csv(paid, sep=";")[["account_id", "date", "amount"]],
    )
    assert found.spent.tolist() == pytest.approx(expected["spent"], rel=1e-6)
    assert found.spent.gt(0).mean() > 0.5


@pytest.mark.slow
def test_the_fraud_example_finds_fraud_and_its_gate_stops_a_bad_day(tmp_path):
    script = [sys.executable, ROOT / "examples/fraud.py", tmp_path]
    printed = subprocess.run(script, check=True, capture_output=True, text=True).stdout
    scores = list(map(float, re.findall(r"in eval: (\S+)", printed)))
    assert len(scores) == 3 and min(scores) > 0.2, printed
    assert "undelayed_label" not in Output(tmp_path / "data-46").codes

    data, day = pipeline.Dataset(tmp_path / "data-45"), pd.read_csv(tmp_path / "days/046.csv")
    (tmp_path / "days/046.csv").unlink()
    settings = {"past": tmp_path / "days/*.csv", "checks": {"fail_on": ["drift"]}}
    assert (
        Stop(data.predict, None, day.assign(amount=day.amount * 100), **settings).codes[0]
        == "drift"
    )


@pytest.mark.slow
def test_scoring_a_sorted_file_finds_no_drift(tmp_path):
    rows = payments(30_000).sort_values("x")
    data = pipeline.Dataset(built(tmp_path, rows, label="y", features={"x": "z_score"}).path)
    assert len(data.predict(None, rows, checks={"fail_on": ["drift"]})["x"]) == 30_000


DAYS = pd.DataFrame(
    {"day": pd.date_range("2024-02-20", periods=24).strftime("%Y-%m-%d"), "n": range(24)}
)


def test_days_are_those_of_the_zone_in_cuts_and_histories(tmp_path):
    """New York's clocks went forward on 10 March."""
    history = {"by": "shop", "order_by": "day", "aggregate": "max", "of": "n"}
    history |= {"within": "3d", "delay": "1w"}
    found = records(
        built(
            tmp_path,
            DAYS.assign(shop=1),
            columns={"day": {"zone": "America/New_York"}},
            history={"latest": history, "count": history | {"aggregate": "count"}},
            features={"n": "keep", "count": "keep", "latest": {"op": "keep", "fill": -1}},
            split={"cuts": {"test": "-7d"}},
        )
    ).sort_values("n")[10:]
    assert (found.split == "test").sum() == 7
    assert set(found["count"]) == {3} and set(found.n - found.latest) == {8}


@pytest.mark.slow
def test_a_refit_holds_out_no_row_of_the_earlier_train(tmp_path):
    def split_of(cut):
        return {"method": "time", "column": "day", "cuts": {"test": cut}}

    def refit(earlier, **config):
        return Steps(tmp_path, DAYS.to_csv(index=False), ids_from=earlier, **features, **config)

    features = {"features": {"n": "keep"}}
    for cut, forward, back in ("-5d", "-2d", "-1w"), ("2024-03-10", "2024-03-13", "2024-03-08"):
        earlier = str(built(tmp_path, DAYS, split=split_of(cut), **features).path)
        assert refit(earlier).counts == {"train": 19, "test": 5}
        assert refit(earlier, split=split_of(forward)).counts == {"train": 22, "test": 2}
        for split in split_of(back), {"key": "n"}:
            with pytest.raises(pipeline.DataError, match="unrepeatable_split"):
                refit(earlier, split=split)
    by_hash = {"key": "n", "seed": 3, "ratios": {"train": 0.5, "test": 0.5}}
    first = built(tmp_path, DAYS, split=by_hash, **features)
    again = refit(str(first.path), split={"key": "n"}).stored("test")["n"]
    assert set(again) == set(records(first).query("split == 'test'").n)
    with pytest.raises(pipeline.DataError, match="unrepeatable_split"):
        refit(str(first.path), split={"seed": 4})


@pytest.mark.slow
def test_a_refit_finds_a_bad_day_in_a_hash_split_and_keeps_an_id_out(tmp_path):
    old = payments().assign(x=lambda table: table.x + 50).rename(columns={"id": "order_id"})
    config = {"label": "y", "checks": {"fail_on": "drift"}}
    config["ids_from"] = str(built(tmp_path, old, **config).path)
    again = built(tmp_path, pd.concat([old, old[:400]]), **config)
    assert "order_id" not in again.manifest["features"]
    in_cents = old[:400].assign(x=old.x[:400] * 100, order_id=range(5000, 5400))
    assert Stop(built, tmp_path, pd.concat([old, in_cents]), **config).codes == ["drift"]


@pytest.mark.slow
def test_predict_does_not_join_another_table_than_the_model_holds(tmp_path):
    import keras

    table = saved(tmp_path, {"user": range(20), "age": np.arange(20) + 0.5})
    config = {"join": {"files": table, "key": "user"}, "features": {"age": "z_score"}}
    data = pipeline.Dataset(built(tmp_path, payments(200), label="y", **config).path)
    age = keras.Input((), name="age")
    data.export(keras.Model({"age": age}, keras.ops.sigmoid(age)), model := tmp_path / "served")
    assert len(data.predict(model, payments(9))["class"]) == 9
    pd.DataFrame({"user": range(20), "age": 1.5}).to_csv(table, index=False)
    assert Stop(data.predict, model, payments(9)).codes == ["changed_lookup"]
    assert len(set(data.predict(model, payments(9), join=config["join"])["class"])) == 1
