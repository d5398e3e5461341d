import dataclasses

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import pipeline
from pipeline.errors import ConfigError, DataError
from pipeline.prepare.joining.stage import JoinTables
from pipeline.runtime.exchange import Sizes
from tests.harness import ALL_TRAIN, TINY, write
from tests.prepare.tables import COLUMNS, by_id, query, random_table
from tests.steps import Steps, values_in

SHUFFLED = dataclasses.replace(TINY, side_input_bytes=0)
BOTH_WAYS = pytest.mark.parametrize("sizes", [TINY, SHUFFLED], ids=["side input", "shuffle"])
RATINGS = "id,film,stars\n0,1,5\n1,2,3\n2,9,4\n3,,1\n4,1,2\n"
FILMS = "film,genres,year,studio\n1,Drama|War,1990,a\n2,Comedy,,b\n3,War,2001,a\n"


def side(tmp_path, text, name="films.csv"):
    return str(write(tmp_path, {name: text}) / name)


@BOTH_WAYS
@pytest.mark.parametrize(
    ("seed", "key", "time"),
    [
        (0, ["user"], None),
        (1, ["user", "shop"], None),
        (2, ["user"], "at"),
        (3, ["shop", "user"], "at"),
        (4, ["shop"], "step"),
        (5, ["user"], "amount"),
    ],
)
@pytest.mark.slow
def test_it_equals_duckdb(tmp_path, sizes, seed, key, time):
    events = random_table(seed, 80, keys=14)
    other = random_table(seed + 100, 50, keys=10).drop_duplicates([*key, *filter(None, [time])])
    join = {
        "files": side(tmp_path, other.to_csv(index=False)),
        "key": key,
        "as_of": time,
        "prefix": "its_",
        "columns": COLUMNS,
        "serving": "given",
    }
    features = {"id": "keep", "its_id": "z_score", "its_tag": "keep"}
    config = {"columns": COLUMNS, "join": join, "features": features, "split": ALL_TRAIN}
    steps = Steps(tmp_path, events.to_csv(index=False), **config, sizes=sizes)

    on = [f"e.{name} = o.{name}" for name in key] + [f'e."{time}" >= o."{time}"'] * bool(time)
    expected = query(
        f"SELECT o.id AS its_id, o.tag AS its_tag FROM e {'ASOF' * bool(time)} LEFT JOIN o"
        f" ON {' AND '.join(on)} ORDER BY e.id",
        e=events,
        o=other,
    )
    assert by_id(steps, "its_id", "its_tag") == expected
    assert 0 < steps.prepared.row_counts.unmatched[0] == expected["its_id"].count(None) < 70


@BOTH_WAYS
def test_a_repeated_key_is_an_error_with_both_lines(tmp_path, sizes):
    films = side(tmp_path, FILMS + "3,Noir,1950,c\n")
    join = {"files": films, "key": "film", "serving": "given"}
    with pytest.raises(
        DataError, match=r"'3' is in .*films.csv, line 4 and in .*films.csv, line 5"
    ):
        Steps(tmp_path, RATINGS, join=join, features={"year": "z_score"}, sizes=sizes)


@pytest.mark.parametrize(
    ("films", "config", "error", "message"),
    [
        (
            "film,year\ntt1,1990\n",
            {},
            ConfigError,
            "'film' is int in the input, and 'film' is string",
        ),
        ("film,year\n1.5,1990\n", {}, ConfigError, "'film' is float, and a key"),
        ("films,year\n1,1990\n", {}, ConfigError, "no column 'film'. Did you mean 'films'"),
        ("film,year,stars\n1,1990,4\n", {"label": "stars"}, ConfigError, "'stars' already.*prefix"),
        ("film,year\n1,1990\n2,1991,x\n3,1992\n", {}, DataError, "films.csv, line 3"),
    ],
)
def test_a_side_table_that_cannot_work_gets_a_message(tmp_path, films, config, error, message):
    join = {"files": side(tmp_path, films), "key": "film"}
    with pytest.raises(error, match=message):
        Steps(tmp_path, RATINGS, join=join, features={"year": "z_score"}, **config)


def test_unmatched_rows_are_rejected_if_the_config_says_so(tmp_path):
    join = {"files": side(tmp_path, FILMS), "key": "film", "unmatched": "reject"}
    config = {"input": {"max_rejected": 0.5}, "filters": [{"where": "stars > 1"}]}
    steps = Steps(tmp_path, RATINGS, join=join, **config, split=ALL_TRAIN)
    [rejected] = steps.prepared.row_counts.examples
    assert (rejected["line"], rejected["reason"]) == (4, "has no match in films.csv")
    assert {"genres", "year", "studio"} <= set(steps.plan.dag.features)


def test_a_changed_side_table_is_not_up_to_date_and_moves_no_row(tmp_path):
    ratings, films = write(tmp_path, RATINGS), write(tmp_path, FILMS) / "a.csv"
    config = {"join": {"files": str(films), "key": "film"}, "features": {"year": "z_score"}}
    config["features"]["id"], config["split"] = "keep", {"ratios": {"train": 0.5, "test": 0.5}}
    before = Steps(tmp_path, ratings, **config)
    assert Steps(tmp_path, ratings, **config).context.destination.fingerprint == (
        before.context.destination.fingerprint
    )
    films.write_text(FILMS.replace("1990", "19900"))
    after = Steps(tmp_path, ratings, **config)
    assert after.context.destination.fingerprint != before.context.destination.fingerprint
    assert len(before.counts) > 1
    for split in before.counts:
        assert by_id(after, "id", split=split) == by_id(before, "id", split=split)


@pytest.mark.slow
def test_serving_looks_up_chained_and_derived_keys_and_asks_for_the_rest(tmp_path):
    genres = {"genres": {"type": "string", "separator": "|"}}
    joins = [
        {"files": side(tmp_path, FILMS), "key": "film", "columns": genres},
        {"files": side(tmp_path, '{"name": "A", "staff": 7}\n', "s.jsonl"), "key": {"big": "name"}},
        {"files": side(tmp_path, "id,price\n0,2.5\n"), "key": "id", "serving": "given"},
    ]
    features = {
        "genres": "multi_hot",
        "age": "keep",
        "staff": {"op": "keep", "fill": -1},
        "price": "keep",
    }
    derive = {"big": "upper(studio)", "age": "(2000 - year) / 10"}
    config = {"derive": derive, "features": features, "label": "stars", "split": ALL_TRAIN}
    output = Steps(tmp_path, RATINGS, join=joins, **config, output={"shuffle": False}).output()
    stored = output.stored()
    assert stored["staff"].tolist() == [7, -1, -1, -1, 7]
    assert [one["unmatched"] for one in output.manifest["joins"]] == [2, 3, 4]
    assert output.manifest["prepared"] == {"price": "from films.csv, by id"}
    assert "unmatched_rows" in output.codes
    assert "from films.csv, by id" in (output.path / "report.html").read_text()

    films, prices = [1, 2, 9, None, 1], [2.5, *[np.nan] * 4]
    serve = tf.saved_model.load(f"{output.path}/serving/1").signatures["serving_default"]
    served = serve(film=tf.constant([one or -(2**63) for one in films]), price=tf.constant(prices))
    data = pipeline.Dataset(output.path)
    rows = [{"film": film, "price": price} for film, price in zip(films, prices, strict=True)]
    transformed = data.transform(rows)
    for name in features:
        np.testing.assert_array_equal(served[name], stored[name])
        np.testing.assert_array_equal(transformed[name], stored[name])
    with pytest.raises(DataError, match="Row 1 lacks the prepared column 'price'"):
        data.transform([rows[0], {"film": 1}])

    again = Steps(tmp_path, "id,film\n0,1\n", transform_from=str(output.path), split=ALL_TRAIN)
    [reused] = pipeline.Dataset(again.output().path).numpy("train", 9)
    assert (reused["staff"], reused["price"]) == ([7], [2.5])


@pytest.mark.parametrize("name", ["films.csv", "films.parquet"])
def test_ids_that_pandas_has_saved_as_floats_are_keys(tmp_path, name):
    films = pd.DataFrame({"film": [20_000_001, None, 20_000_000], "year": [1990, 1991, 1992]})
    (films.to_csv if name.endswith("csv") else films.to_parquet)(tmp_path / name, index=False)
    ratings = "id,film\n0,20000000.0\n1,\n2,20000001.0\n"
    config = {"features": {"id": "keep", "year": "z_score"}, "split": ALL_TRAIN}
    steps = Steps(tmp_path, ratings, join={"files": str(tmp_path / name), "key": "film"}, **config)
    assert by_id(steps, "year") == {"year": [1992, None, 1990]}


@BOTH_WAYS
@pytest.mark.parametrize("spelling", ["2024-01-01T00:00:00.{}", "1700000000.{}"])
def test_a_joined_time_is_as_exact_as_one_of_the_input(tmp_path, sizes, spelling):
    times = "id,t\n" + "".join(f"{row},{spelling.format(row + 1)}\n" for row in range(4))
    prices = f"user,t,price\na,{spelling.format(1)},1\na,{spelling.format(3)},2\n"
    kind = {"t": "timestamp" if "T" in spelling else "float"}
    joins = [
        {"files": side(tmp_path, times), "key": "id", "columns": kind, "serving": "given"},
        {"files": side(tmp_path, prices), "key": "user", "as_of": "t", "columns": kind},
    ]
    steps = Steps(
        tmp_path,
        "id,user\n0,a\n1,a\n2,a\n3,a\n",
        join=joins,
        history={"before": {"aggregate": "count", "by": "user", "order_by": "t"}},
        features=dict.fromkeys(["id", "price", "before"], "keep"),
        split={"method": "last", "key": "user", "column": "t", "last": {"test": 1}},
        sizes=sizes,
    )
    assert by_id(steps, "price", "before") == {"price": [1, 1, 2], "before": [0, 1, 2]}
    assert by_id(steps, "id", split="test") == {"id": [3]}


def test_no_feature_may_be_found_by_the_label(tmp_path):
    config = {"join": {"files": side(tmp_path, FILMS), "key": "film"}, "label": "film"}
    with pytest.raises(ConfigError, match="'year' is found by the label"):
        Steps(tmp_path, RATINGS, **config, features={"year": "z_score"})


@pytest.mark.slow
def test_new_data_takes_a_newer_table_as_the_old_one_was_spelt_and_needs_no_labels(tmp_path):
    prices = {"files": side(tmp_path, "film,price\n1,4\n2,-1\n"), "key": "film", "missing": "-1"}
    labels = {"files": side(tmp_path, "id,y\n0,1\n1,0\n"), "key": "id"}
    config = {"features": {"price": {"op": "keep", "fill": 0}}, "label": "y", "split": ALL_TRAIN}
    first = Steps(tmp_path, "id,film\n0,1\n1,2\n", join=[labels, prices], **config).output()
    newer = {"files": side(tmp_path, "film,price\n1,-1\n2,7\n"), "key": "film"}
    config = {"transform_from": str(first.path), "output": {"shuffle": False}, "split": ALL_TRAIN}
    again = Steps(tmp_path, "id,film\n8,1\n9,2\n", join=newer, **config).output()
    [features] = pipeline.Dataset(again.path).numpy("train", 9, shuffle=False)
    assert {name: values.tolist() for name, values in features.items()} == {"price": [0, 7]}


def test_a_block_that_a_join_makes_large_is_cut_by_its_bytes(tmp_path):
    films = "film,plot\n" + "".join(f"{film},{f'{film} word ' * 300}\n" for film in range(5))
    ratings = "id,film\n" + "".join(f"{row},{row % 5}\n" for row in range(3000))
    config = {"join": {"files": side(tmp_path, films), "key": "film"}, "split": ALL_TRAIN}
    sizes = Sizes(bucket_bytes=2**18)
    steps = Steps(tmp_path, ratings, features={"id": "keep", "plot": "keep"}, sizes=sizes, **config)
    blocks = values_in(steps.job.outputs[JoinTables][0])
    assert max(block.joined["plot"].nbytes for block in blocks) < 2 * sizes.bucket_bytes
    assert by_id(steps, "plot")["plot"] == [
        (f"{row % 5} word " * 300).strip() for row in range(3000)
    ]
