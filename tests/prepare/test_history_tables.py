"""Histories with a delay or from another table, and joins that reach only so far back."""

import dataclasses

import pandas as pd
import pytest

from pipeline.errors import ConfigError, DataError
from tests.harness import ALL_TRAIN, TINY
from tests.prepare.tables import COLUMNS, by_id, query, random_table
from tests.steps import Steps
from tests.tables import Stop, pasted, saved

SQL = {
    "rows": ({"aggregate": "count"}, "count(o.id)"),
    "total": ({"aggregate": "sum", "of": "amount"}, "sum(o.amount)"),
    "least": ({"aggregate": "min", "of": "amount"}, "min(o.amount)"),
    "tags": ({"aggregate": "count_distinct", "of": "tag"}, "count(DISTINCT o.tag)"),
    "amounts": ({"aggregate": "count_distinct", "of": "amount"}, "count(DISTINCT o.amount)"),
    "since": ({"aggregate": "time_since"}, 'epoch(any_value(t."at") - max(o."at"))'),
}


def prepared(tmp_path, table, **config):
    features = {name: {"op": "keep", "fill": 0} for name in ["id", *config.get("history", ())]}
    config = {"columns": COLUMNS, "split": ALL_TRAIN, "features": features, **config}
    return Steps(tmp_path, table.to_csv(index=False), **config)


@pytest.mark.parametrize("is_other", [False, True])
@pytest.mark.parametrize(
    ("seed", "delay", "within"),
    [
        (0, 36, 48),
        pytest.param(1, 0, None, marks=pytest.mark.slow),
        pytest.param(2, 12, None, marks=pytest.mark.slow),
        pytest.param(3, 0, 24, marks=pytest.mark.slow),
    ],
)
def test_histories_equal_duckdbs(tmp_path, seed, delay, within, is_other):
    table = earlier = random_table(seed, 80, keys=5)
    shared = {
        "by": "user",
        "order_by": "at",
        "delay": f"{delay}h",
        "within": within and f"{within}h",
    }
    if is_other:
        earlier = random_table(seed + 10, 150, keys=7)
        path = saved(tmp_path, earlier.rename(columns={"user": "owner", "at": "paid"}))
        shared |= {"from": path, "by": {"user": "owner"}, "order_by": {"at": "paid"}}
    history = {name: options | shared for name, (options, _) in SQL.items()}
    steps = prepared(tmp_path, table, history=history, **{"sizes": TINY} if seed else {})
    expected = query(
        f"""SELECT {", ".join(f'{sql} AS "{name}"' for name, (_, sql) in SQL.items())}
        FROM t LEFT JOIN o ON t.user = o.user AND o."at" < t."at" - INTERVAL {delay} HOUR
            AND o."at" >= t."at" - INTERVAL {delay + (within or 9999)} HOUR
        GROUP BY t.id ORDER BY t.id""",
        t=table,
        o=earlier,
    )
    assert by_id(steps, *expected) == expected and max(expected["tags"]) > 1


def test_a_list_from_another_table_has_its_last_rows_in_any_order_of_its_file(tmp_path):
    table, earlier = random_table(4, 40, keys=3), random_table(5, 90, keys=3)

    def lists(rows):
        seen = {"from": saved(tmp_path, rows), "of": "amount", "by": "user", "order_by": "step"}
        steps = prepared(tmp_path, table, history={"seen": seen | {"last": 4}})
        assert steps.prepared.row_counts.lists_with_gaps == {"seen"}
        return by_id(steps, "seen")["seen"]

    assert lists(earlier) == lists(earlier[::-1])
    untied = earlier.drop_duplicates(["user", "step"])
    expected = query(
        """SELECT coalesce(list(o.amount ORDER BY o.step) FILTER (o.id >= 0), [])[-4:] AS seen
        FROM t LEFT JOIN o ON t.user = o.user AND o.step < t.step GROUP BY t.id ORDER BY t.id""",
        t=table,
        o=untied,
    )
    assert lists(untied) == expected["seen"]


def test_the_other_tables_stops_can_be_pasted_and_its_bad_rows_are_named(tmp_path):
    table = pd.DataFrame({"id": [0], "user": [1], "at": ["2024-03-05"]})
    paid = {"user": 1, "at": ["01/03/2024", "02/04/2024"]}
    count = {"from": saved(tmp_path, paid), "by": "user", "order_by": "at", "aggregate": "count"}
    config = {"columns": {}, "history": {"n": count}}
    stop = Stop(prepared, tmp_path, table, **config)
    found = [by_id(prepared(tmp_path, table, **pasted(config, one)), "n") for one in stop.choices]
    assert sorted(one["n"] for one in found) == [[1], [2]]

    bad = {"files": saved(tmp_path, {"user": 1, "at": ["soon"]}), "columns": {"at": "timestamp"}}
    with pytest.raises(DataError, match="line 2: 'soon' in column 'at'"):
        prepared(tmp_path, table, columns={}, history={"n": count | {"from": bad}})
    with pytest.raises(ConfigError, match="has no column 'amount'"):
        prepared(tmp_path, table, columns={}, history={"n": count | {"of": "amount"}})


@pytest.mark.parametrize("is_shuffled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_join_within_a_span_equals_duckdbs(tmp_path, is_shuffled):
    table, side = random_table(6, 80, keys=5), random_table(7, 30, keys=5)
    side = side.dropna(subset="user").drop_duplicates(["user", "at"])
    side = side[["user", "at"]].assign(price=side["id"] + 0.5)
    join = {"files": saved(tmp_path, side), "key": "user", "as_of": "at", "within": "1d"}
    sizes = {"sizes": dataclasses.replace(TINY, side_input_bytes=0)} if is_shuffled else {}
    steps = prepared(tmp_path, table, join=join, features={"id": "keep", "price": "keep"}, **sizes)
    expected = query(
        """SELECT CASE WHEN o."at" >= t."at" - INTERVAL 1 DAY THEN price END AS price
        FROM t ASOF LEFT JOIN o ON t.user = o.user AND t."at" >= o."at" ORDER BY t.id""",
        t=table,
        o=side,
    )
    assert by_id(steps, "price") == expected


@pytest.mark.parametrize("features", [["seen"], ["tag", "seen"]])
def test_a_vocabulary_counts_an_event_once(tmp_path, features):
    tags = ["rare", "twice", "twice", "often", "often", "often", "last"]
    table = pd.DataFrame({"id": range(7), "user": 1, "step": range(7), "tag": tags})
    op = {"op": "vocabulary", "vocabulary": "tags", "min_count": 3}
    history = {"seen": {"of": "tag", "by": "user", "order_by": "step", "last": 5}}
    steps = prepared(
        tmp_path, table, columns={}, history=history, features=dict.fromkeys(features, op)
    )
    assert steps.fitted("seen")["tokens"] == 1


def test_cuts_count_back_from_the_latest_row(tmp_path):
    table = pd.DataFrame({"id": range(30), "at": pd.date_range("2024-01-01", periods=30)})
    split = {"method": "time", "column": "at", "cuts": {"test": "-7d", "eval": "-2w"}}
    steps = prepared(tmp_path, table, columns={}, split=split)
    found = {name: by_id(steps, "id", split=name)["id"] for name in steps.counts}
    assert found == {"train": [*range(16)], "eval": [*range(16, 23)], "test": [*range(23, 30)]}
    with pytest.raises(ConfigError, match="every cut a duration"):
        prepared(
            tmp_path, table, columns={}, split=split | {"cuts": {"a": "-7d", "b": "2024-01-09"}}
        )
