"""With no setting, no held-out row or label reaches train, and none is sorted by its label."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.harness import ALL_TRAIN, run_job
from tests.tables import Stop, built, config_of, pasted, records, saved


@pytest.fixture
def random():
    return np.random.default_rng(0)


def score_of_cell_means(found, cells):
    """Returns the held-out AUC of a model that knows train's mean label for each cell."""
    train, held_out = found[found.split == "train"], found[found.split != "train"]
    guesses = held_out.join(train.groupby(cells).y.mean().rename("guess"), on=cells).guess
    return roc_auc_score(held_out.y, guesses.fillna(0.5))


def with_copies(random, rows=200):
    table = pd.DataFrame(
        {"x": random.normal(size=rows).round(6), "y": random.integers(2, size=rows)}
    )
    return table.loc[table.index.repeat(3)].assign(id=range(3 * rows))


def parted(found, key):
    return int((found.groupby(key).split.nunique() > 1).sum())


def test_a_label_of_noise_scores_at_chance(tmp_path, random):
    cells = {f"c{at}": random.choice(list("abcd"), 5000) for at in range(6)}
    output = built(tmp_path, {**cells, "y": random.integers(2, size=5000)}, label="y")
    assert score_of_cell_means(records(output), list(cells)) == pytest.approx(0.5, abs=0.05)
    assert config_of(output)["split"]["key"] == list(cells)


def test_a_narrow_table_stops_and_its_choices_give_the_true_score(tmp_path, random):
    city, plan = random.integers(30, size=6000), random.integers(4, size=6000)
    rates = random.uniform(0.2, 0.8, (30, 4))[city, plan]
    table = pd.DataFrame({"city": city, "plan": plan}).astype(str).radd("v")
    table = table.assign(y=(random.random(6000) < rates) * 1, id=range(6000))
    stop = Stop(built, tmp_path, table, label="y")
    apart, dedupe, by_id = (built(tmp_path, table, label="y", **one) for one in stop.choices)
    assert stop.codes == ["few_keys"]
    for output in apart, by_id:
        score = score_of_cell_means(records(output), ["city", "plan"])
        assert score == pytest.approx(roc_auc_score(table.y, rates), abs=0.05)
    assert dedupe.manifest["rows"]["written"] == len(table.drop_duplicates(["city", "plan", "y"]))
    findings = built(tmp_path, table, label="y", **stop.allowance).findings
    [finding] = [finding for finding in findings if finding["outcome"] == "stop"]
    assert (finding["code"], finding["counts"]) == ("few_keys", {"rows": 6000, "keys": 120})


def test_one_row_that_fills_much_of_the_table_stops_the_run(tmp_path, random):
    x = np.append(random.normal(size=3000), np.zeros(3000))
    assert Stop(built, tmp_path, {"x": x}).codes == ["few_keys"]


def test_a_key_that_holds_the_label_stops(tmp_path, random):
    config = {"label": "y", "split": {"key": ["x", "y"]}}
    stop = Stop(built, tmp_path, with_copies(random), **config)
    output = built(tmp_path, with_copies(random), **pasted(config, stop.choices[0]))
    assert stop.codes == ["label_in_key"] and parted(records(output), "x") == 0


@pytest.mark.parametrize(
    "split",
    [
        {},
        {"method": "random"},
        {"method": "stratified"},
        {"method": "stratified", "folds": 4, "fold": 1},
    ],
)
def test_copies_share_a_split_whatever_their_ids_and_labels(tmp_path, random, split):
    table = with_copies(random)
    table.iloc[::7, 1] ^= 1
    output = built(tmp_path, table, label="y", features={"x": "keep"}, split=split)
    assert parted(records(output), "x") == 0 and min(output.counts.values()) > 30
    assert config_of(output)["split"]["ignore"] == ["id"]


def test_copies_share_a_split_under_the_method_last(tmp_path, random):
    table = with_copies(random).assign(user=np.arange(600) // 30, step=np.arange(600) // 3 % 10)
    split = {"method": "last", "key": "user", "column": "step"}
    output = built(tmp_path, table, label="y", features={"x": "keep"}, split=split)
    assert output.counts == {"train": 480, "eval": 60, "test": 60}
    assert parted(records(output), "x") == 0


@pytest.mark.slow
@pytest.mark.parametrize("index_label", ["id", None])
def test_copies_share_a_split_where_each_file_numbers_its_own_rows(tmp_path, random, index_label):
    table = pd.DataFrame({"x": random.normal(size=600), "y": random.integers(2, size=600)})
    shuffled = (table.sample(frac=1, random_state=day, ignore_index=True) for day in range(3))
    files = {
        f"{day}.csv": rows.to_csv(index_label=index_label) for day, rows in enumerate(shuffled)
    }
    output = run_job(tmp_path, files, label="y", features={"x": "keep"})
    assert parted(records(output), "x") == 0


def test_copies_that_a_key_parts_are_counted_and_dedupe_keeps_them(tmp_path, random):
    config = {"label": "y", "features": {"x": "keep"}, "split": {"key": "id"}, "dedupe": True}
    output = built(tmp_path, with_copies(random), **config)
    found = records(output)
    in_train = found[found.split == "test"].x.isin(found[found.split == "train"].x).sum()
    assert len(found) == 600 and output.manifest["splits"]["test"]["also_in_train"] == in_train > 0


@pytest.mark.parametrize("features", [{}, {"amount": "vocabulary"}])
def test_all_spellings_of_a_value_are_one_key(tmp_path, features):
    number = np.arange(600) // 4
    forms, answers = ["${:,}.50", "${:,}.5", "${}.50", "${}.500"], ["Yes", "yes", "YES", "yes"]
    amounts = [forms[row % 4].format(1000 + one) for row, one in enumerate(number)]
    table = {"amount": amounts, "ok": answers * 150, "y": number}
    output = built(tmp_path, table, label="y", features={"y": "keep", **features})
    assert parted(records(output), "y") == 0 and min(output.counts.values()) > 0


def test_a_key_has_one_split_in_a_column_of_any_type(tmp_path):
    def splits(users, **config):
        table = {"user": users, "n": range(len(users))}
        found = records(
            built(tmp_path, table, split={"key": "user"}, features={"n": "keep"}, **config)
        )
        return found.sort_values("n").split.tolist()[:200]

    users = [*range(195), *(2**60 + step for step in range(5))]
    as_ints = splits(users)
    assert splits([f"{user}.0" for user in users] + ["0.5"]) == as_ints
    assert splits([f"0{user}" for user in users] + ["A17"] * 50) == as_ints


def test_the_order_of_the_files_moves_no_row(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.plan.infer.sample.MAX_ROWS", 300)
    texts = [
        "user\n" + "".join(f"{form.format(n)}\n" for n in range(900)) for form in ("{}", "A{}")
    ]

    def shards(names):
        folder = tmp_path / "".join(names)
        folder.mkdir()
        for name, text in zip(names, texts, strict=True):
            (folder / f"{name}.csv").write_text(text)
        config = {"split": {"key": "user"}, "features": {"user": "keep"}}
        return built(tmp_path, {}, input={"files": str(folder)}, **config).checksums

    assert shards("ab") == shards("ba")


def test_split_files_that_share_rows_stop(tmp_path, random):
    table = with_copies(random, 100).iloc[::3]
    splits = {"train": table[:60], "test": table[50:].assign(id=range(900, 950))}
    stop = Stop(built, tmp_path, splits=splits, label="y")
    apart, dedupe = (built(tmp_path, splits=splits, label="y", **one) for one in stop.choices)
    assert stop.codes == ["shared_rows"]
    assert apart.manifest["splits"]["test"]["also_in_train"] == 10
    assert dedupe.counts == {"train": 60, "test": 40}


def test_split_files_that_share_a_key_stop(tmp_path, random):
    splits = {
        split: {"user": users, "x": random.normal(size=100).round(3)}
        for split, users in (("train", np.arange(100) // 2), ("test", np.arange(100) // 2 + 49))
    }
    config = {"split": {"key": "user"}, "features": {"user": "keep"}}
    stop = Stop(built, tmp_path, splits=splits, **config)
    assert stop.codes == ["shared_keys"] and len(stop.choices) == 2
    for choice in stop.choices:
        assert (
            parted(records(built(tmp_path, splits=splits, **pasted(config, choice))), "user") == 0
        )


EARLIER = {"seen": {"of": "y", "by": "user", "order_by": "t", "last": 1000}}


@pytest.mark.parametrize(
    ("config", "method"),
    [
        ({}, "time"),
        ({"split": {"folds": 5, "fold": 0}}, None),
        ({"split": {"method": "random"}}, "random"),
        ({"split": {"method": "last", "key": "shop", "column": "t"}}, "last"),
        ({"split": {"method": "column", "column": "part"}}, "column"),
        ({"group": {"by": "shop", "order_by": "t"}}, "time"),
    ],
)
def test_a_history_holds_all_earlier_rows_but_those_of_later_splits(
    tmp_path, random, config, method
):
    table = pd.DataFrame({"user": random.integers(5, size=200), "t": range(200)})
    table = table.assign(y=table.t, shop=(table.t + random.integers(60, size=200)) // 12)
    table["part"] = random.choice(["train", "train", "val", "test"], 200)
    history = {"n": {"by": "user", "order_by": "t", "aggregate": "count"}}
    history["top"] = {"of": "y", "by": "user", "order_by": "t", "aggregate": "max"}
    features = {"n": "keep", "top": {"op": "keep", "fill": -1}}
    output = built(tmp_path, table, label="y", history=history, features=features, **config)
    found = records(output).explode(["y", "n", "top"]).sort_values("y", ignore_index=True)
    table["place"] = found.split.map({"train": 0, "eval": 1, "val": 1, "test": 2})
    assert config_of(output)["split"].get("method") == method and table.place.nunique() == 3
    for row in table.itertuples():
        seen = table[(table.user == row.user) & (table.t < row.t) & (table.place <= row.place)]
        assert (found.n[row.t], found.top[row.t]) == (len(seen), max(seen.y, default=-1))


def test_a_history_of_train_holds_nothing_of_an_earlier_test_file(tmp_path):
    splits = {
        "train": {"user": 1, "t": [10, 11], "y": [0, 1]},
        "test": {"user": 1, "t": [1, 12], "y": [7, 8]},
    }
    output = built(tmp_path, splits=splits, label="y", history=EARLIER, features={"seen": "keep"})
    assert records(output).sort_values("y").seen.tolist() == [[], [0], [], [7, 0, 1]]


def test_no_copy_of_a_row_gives_it_its_own_label_as_an_out_of_fold_mean(tmp_path, random):
    table = with_copies(random, 400)
    table["city"] = [f"c{row // 3}" for row in range(1200)]
    found = records(built(tmp_path, table, label="y", features={"city": "target_mean"}))
    train = found[found.split == "train"]
    assert roc_auc_score(train.y, train.city) == pytest.approx(0.5, abs=0.08)


def test_the_pieces_of_a_row_share_its_fold(tmp_path, random, gpt):
    texts = [" ".join(random.choice(["the", "a", "it"], 20)) for _ in range(200)]
    table = {"i": range(200), "author": [f"a{row}" for row in range(200)], "text": texts}
    features = {
        "i": "keep",
        "author": "target_mean",
        "text": {"op": "tokens", "pretrained": str(gpt), "max_length": 8, "pieces": True},
    }
    table["y"] = random.integers(2, size=200)
    found = records(built(tmp_path, table, label="y", features=features, split=ALL_TRAIN))
    assert len(found) > 400 and found.groupby("i").author.nunique().max() == 1
    assert roc_auc_score(found.y, found.author) < 0.55


@pytest.mark.parametrize(("column", "cell"), [("y", "new"), ("x", "007"), ("x", "many")])
def test_a_held_out_cell_changes_nothing_of_train(tmp_path, random, column, cell):
    table = pd.DataFrame(
        {"x": random.integers(1, 999, 200), "city": random.choice(list("pqr"), 200)}
    )
    table = table.assign(y=random.choice(list("ab"), 200), part=["train"] * 180 + ["test"] * 20)
    config = {
        "label": "y",
        "split": {"method": "column", "column": "part", "copies": "apart"},
        "features": {"city": "target_mean", "*": "infer"},
    }
    changed = table.astype(str)
    changed.loc[199, column] = cell
    before, after = (built(tmp_path, one, **config).records("train") for one in (table, changed))
    assert before == after


def test_a_split_of_unknown_classes_stops_with_the_spellings_to_paste(tmp_path, random):
    splits = {
        split: {"x": random.normal(size=50).round(4), "y": [f"<=50K{end}", f">50K{end}"] * 25}
        for split, end in (("train", ""), ("test", "."))
    }
    stop = Stop(built, tmp_path, splits=splits, label="y")
    output = built(tmp_path, splits=splits, label="y", **stop.choices[0])
    assert stop.codes == ["unknown_classes"]
    assert output.manifest["splits"]["test"]["classes"] == {"<=50K": 25, ">50K": 25}


def test_a_first_build_has_no_warning_of_earlier_versions(tmp_path, random):
    table = {"age": [f"{age}.0" for age in range(20, 90)], "x": random.normal(size=70).round(2)}
    assert built(tmp_path, table).warnings == ""


def test_nothing_is_inferred_from_the_sources_of_a_label(tmp_path, random):
    table = {"x": random.normal(size=300).round(3), "stars": random.integers(1, 6, 300)}
    derive = {"liked": "stars >= 4", "loved": "stars = 5", "twice": "2 * x"}
    output = built(tmp_path, table, derive=derive, label="liked")
    assert set(output.manifest["features"]) == {"x", "twice", "liked"}
    assert config_of(output)["split"]["key"] == ["x"]


@pytest.mark.parametrize(
    ("more", "config"),
    [({}, {"derive": {"leak": "price / area"}}), ({"leak": lambda rows: rows.price}, {})],
)
def test_a_feature_that_reads_or_equals_the_label_stops(tmp_path, random, more, config):
    table = pd.DataFrame(
        {"price": random.uniform(100, 200, 99).round(2), "area": random.normal(size=99)}
    )
    table = table.assign(**more)
    stop = Stop(built, tmp_path, table, label="price", **config)
    output = built(tmp_path, table, label="price", **config, **stop.choices[0])
    assert (stop.codes, stop.allowance) == (
        ["label_leak"],
        {"checks": {"allow": {"label_leak": ["leak"]}}},
    )
    assert set(output.manifest["features"]) == {"area", "price"}


def test_a_column_that_spells_the_labels_classes_otherwise_stops(tmp_path, random):
    y = random.integers(2, size=100)
    table = {"x": random.normal(size=100), "outcome": np.array(["no", "yes"])[y], "y": y}
    assert Stop(built, tmp_path, table, label="y").codes == ["label_leak"]


def test_a_function_whose_feature_reads_the_label_stops(tmp_path, random):
    def function(raw):
        return {"y": raw["y"], "x": raw["x"], "y_again": raw["y"] * 2}

    stop = Stop(built, tmp_path, with_copies(random), label="y", preprocessing_fn=function)
    assert stop.allowance == {"checks": {"allow": {"label_leak": ["y_again"]}}}


def test_all_stops_of_the_job_come_at_once(tmp_path):
    table = {"x": [-5, 1, 2] * 20, "y": [0, 1] * 30}
    stop = Stop(built, tmp_path, table, label="y", features={"x": "log1p"})
    allowed = built(tmp_path, table, label="y", features={"x": "log1p"}, **stop.allowance)
    assert stop.codes == [found["code"] for found in allowed.findings if found["outcome"] == "stop"]
    assert stop.codes == ["few_keys", "outside_domain"]


def test_a_side_table_is_no_part_of_the_default_key(tmp_path, random):
    table = {"item": np.arange(300) % 30, "x": random.normal(size=300).round(4)}

    def splits(prices):
        join = {"files": saved(tmp_path, {"item": range(30), "price": prices}), "key": "item"}
        found = records(built(tmp_path, table, join=join, features={"x": "keep", "price": "keep"}))
        return found.sort_values("x").split.tolist()

    assert splits(range(30)) == splits(range(5, 35))


def test_a_delay_keeps_out_the_labels_that_are_not_yet_known(tmp_path, random):
    """A shop's label holds for one burst of five steps, and is reported five steps later."""
    table = pd.DataFrame({"shop": np.arange(3000) % 30, "t": np.arange(3000) // 30})
    table["y"] = random.integers(2, size=(30, 20))[table.shop, table.t // 5]
    rate = {"of": "y", "by": "shop", "order_by": "t", "aggregate": "mean", "last": 1}
    outputs = [
        built(tmp_path, table, label="y", history={"rate": rate | delay}, features={"rate": "keep"})
        for delay in ({}, {"delay": 5})
    ]
    early, honest = (score_of_cell_means(records(one).fillna(0.5), ["rate"]) for one in outputs)
    assert early > 0.8 and honest == pytest.approx(0.5, abs=0.1)
    assert ["undelayed_label" in output.codes for output in outputs] == [True, False]


@pytest.mark.parametrize("key", ["from", "within", "windows", "sample", "ids_from"])
@pytest.mark.slow
def test_later_rows_change_nothing_of_train(tmp_path, random, key):
    table = pd.DataFrame({"shop": np.arange(240) % 3, "t": np.arange(240) // 3})
    table = table.assign(x=random.integers(9, size=240), y=random.integers(2, size=240))
    table = table[(random.random(240) < 0.8) | (table.t == 59)]
    config = {"label": "y", "features": {"x": "vocabulary", "*": "infer"}}
    config["split"] = {"method": "time", "column": "t", "cuts": {"test": 60}}
    earlier = str(built(tmp_path, table[:99], **config).path) if key == "ids_from" else None

    def train(rows):
        side = saved(tmp_path, rows[["shop", "t"]].assign(z=rows.x * 1.5))
        kinds = {"of": "z", "by": "shop", "order_by": "t", "aggregate": "count_distinct"}
        windows = {"series": "shop", "order_by": "t", "length": 4, "horizon": 2, "every": 1}
        settings = {
            "from": {"history": {"kinds": kinds | {"from": side, "within": 9}}},
            "within": {"join": {"files": side, "key": "shop", "as_of": "t", "within": 2}},
            "windows": {"windows": windows | {"fill": {"y": 0}, "known": "x"}},
            "sample": {"sample": {"where": "y = 0", "keep": 0.5}},
            "ids_from": {"ids_from": earlier},
        }
        return built(tmp_path, rows, **config, **settings[key]).records("train")

    changed = table.copy()
    changed.loc[table.t >= 60, ["x", "y"]] = 99, 1
    assert train(table) == train(changed[changed.t != 60])
