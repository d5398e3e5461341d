import pandas as pd
import pytest

import pipeline
from pipeline.errors import ConfigError, DataError
from tests.harness import ALL_TRAIN, TINY
from tests.prepare.tables import COLUMNS, by_id, query, random_table
from tests.steps import Steps

AGGREGATES = ("count", "sum", "mean", "min", "max")
NAMES = [*AGGREGATES, "rows", "since", "tags", "amounts"]


def with_histories(tmp_path, table, by, order_by, window, **config):
    shared = {"by": by, "order_by": order_by, **window}
    histories = {name: {"of": "amount", "aggregate": name, **shared} for name in AGGREGATES}
    histories |= {
        "rows": {"aggregate": "count", **shared},
        "since": {"aggregate": "time_since", **shared},
        "tags": {"of": "tag", "last": 3, **shared},
        "amounts": {"of": "amount", "last": 3, **shared},
    }
    features = dict.fromkeys(["id", *histories], "keep")
    config = {"columns": COLUMNS, "split": ALL_TRAIN, "sizes": TINY, **config}
    return Steps(
        tmp_path, table.to_csv(index=False), history=histories, features=features, **config
    )


def with_ties(tmp_path, table):
    """Numbers the rows in the order that a list of all earlier ids has them in."""
    history = {"ids": {"of": "id", "by": "user", "order_by": "at", "last": 1000}}
    latest = table.drop_duplicates("user").assign(id=-1, at=pd.Timestamp("2030-01-01"))
    text, features = pd.concat([table, latest]).to_csv(index=False), {"id": "keep", "ids": "keep"}
    steps = Steps(
        tmp_path, text, history=history, features=features, columns=COLUMNS, split=ALL_TRAIN
    )
    lists = by_id(steps, "ids")["ids"][: len(latest)]
    return table.assign(tie=table["id"].map({id: at for ids in lists for at, id in enumerate(ids)}))


def assert_equal(found, expected):
    for name, values in expected.items():
        assert found[name] == values, name


@pytest.mark.parametrize(
    ("seed", "by", "order_by", "within", "span"),
    [
        (0, ["user"], "at", None, "UNBOUNDED"),
        (1, ["user"], "at", "1d", "INTERVAL 1 DAY"),
        (2, ["shop", "user"], "at", "36h", "INTERVAL 36 HOUR"),
        (3, ["shop"], "step", 4, "4"),
    ],
)
@pytest.mark.slow
def test_a_span_of_time_equals_duckdbs_window_functions(tmp_path, seed, by, order_by, within, span):
    table = random_table(seed, 120, keys=6)
    steps = with_histories(tmp_path, table, by, order_by, {"within": within})
    # A row that lacks its key has no history, so each is a partition of its own.
    alone = f"CASE WHEN {' OR '.join(f'{name} IS NULL' for name in by)} THEN id END"
    elapsed = f'"{order_by}" - max("{order_by}") OVER w'
    expected = query(
        f"""SELECT {", ".join(f'{name}(amount) OVER w AS "{name}"' for name in AGGREGATES)},
            count(*) OVER w AS rows, {f"epoch({elapsed})" if order_by == "at" else elapsed} AS since
        FROM t WINDOW w AS (
            PARTITION BY {", ".join(by)}, {alone} ORDER BY "{order_by}"
            RANGE BETWEEN {span} PRECEDING AND CURRENT ROW EXCLUDE GROUP
        ) ORDER BY id""",
        t=table,
    )
    assert_equal(by_id(steps, *expected), expected)


@pytest.mark.parametrize(("seed", "last", "days"), [(4, 1, None), (5, 3, None), (6, 5, 2)])
def test_the_last_rows_equal_duckdbs(tmp_path, seed, last, days):
    table = random_table(seed, 120, keys=6)
    window = {"last": last, "within": days and f"{days}d"}
    steps = with_histories(tmp_path, table, "user", "at", window)
    rising, falling = 'o."at", o.tie', 'o."at" DESC, o.tie DESC'
    table = with_ties(tmp_path, table)
    expected = query(
        f"""WITH earlier AS (
            SELECT t.id AS own, o.* FROM t LEFT JOIN t o ON t.user = o.user AND o."at" < t."at"
                AND o."at" >= t."at" - INTERVAL {days or 99} DAY
            QUALIFY row_number() OVER (PARTITION BY t.id ORDER BY {falling}) <= {last}
        )
        SELECT {", ".join(f'{name}(amount) AS "{name}"' for name in AGGREGATES)}, count(id) AS rows,
            coalesce(list(tag ORDER BY {rising}) FILTER (id IS NOT NULL), []) AS tags,
            coalesce(list(amount ORDER BY {rising}) FILTER (id IS NOT NULL), []) AS amounts
        FROM earlier o GROUP BY own ORDER BY own""",
        t=table,
    )
    assert_equal(by_id(steps, *expected), expected)


@pytest.mark.slow
def test_changing_later_rows_changes_no_earlier_rows_history(tmp_path):
    table, cut = random_table(7, 150, keys=4), pd.Timestamp("2024-01-04")
    table["amount"] /= 7
    changed, is_later = table.copy(), table["at"] >= cut
    changed.loc[is_later, ["amount", "tag"]] = 1e30, "new"
    more = random_table(8, 60, keys=9).assign(id=range(150, 210), at=cut)
    before, after = (
        by_id(with_histories(tmp_path, one, "user", "at", {"within": "2d"}), *NAMES)
        for one in (table, pd.concat([more, changed]))
    )
    assert before != {name: values[:150] for name, values in after.items()}
    for row in table.index[table["at"] <= cut]:
        assert [before[name][row] for name in NAMES] == [after[name][row] for name in NAMES]


def test_only_rows_that_are_kept_count(tmp_path):
    text = "id,user,step,x\n0,a,1,1\n0,a,1,1\n1,a,2,-5\n2,a,,7\n3,a,3,2\n4,a,4,4\n"
    steps = Steps(
        tmp_path,
        text,
        input={"max_rejected": 0.5},
        derive={"twice": "x * 2", "ratio": "x / total"},
        history={"total": {"of": "twice", "by": "user", "order_by": "step", "aggregate": "sum"}},
        features={"id": "keep", "ratio": "keep"},
        filters=[{"where": "x > 0"}],
        dedupe=True,
        split={"method": "hash", **ALL_TRAIN},
    )
    assert by_id(steps, "total") == {"total": [None, 2, 6]}
    assert "places the row in its history" in steps.prepared.row_counts.examples[0]["reason"]


SEEN = {"seen": {"of": "tag", "by": "user", "order_by": "at", "last": 2}}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"filters": [{"where": "len(seen) > 0"}]}, "only features can depend on it"),
        ({"derive": {"n": "len(seen)"}, "features": {"n": "keep"}}, "Give it a `fill`"),
        ({"history": {"seen": {**SEEN["seen"], "within": 3}}}, "must be a duration"),
        ({"history": {"seen": {**SEEN["seen"], "aggregate": "sum"}}}, "sum takes numbers"),
        ({"history": {"seen": {**SEEN["seen"], "by": "amount"}}}, "is float, and a key"),
        ({"history": {"seen": {**SEEN["seen"], "order_by": "shop"}}}, "timestamp or a number"),
        ({"history": {"seen": {**SEEN["seen"], "last": None}}}, "the length of a list"),
        ({"history": {"tag": SEEN["seen"]}}, "'tag' already"),
        ({"split": {"method": "last", "column": "at"}}, "needs a `key`"),
    ],
)
def test_a_config_that_cannot_work_is_refused(tmp_path, config, message):
    config = {"history": SEEN, "features": {"seen": "vocabulary"}, **config}
    with pytest.raises(ConfigError, match=message):
        Steps(tmp_path, random_table(9, 30, keys=9).to_csv(index=False), **config)


@pytest.mark.slow
def test_transform_takes_a_history_and_names_one_that_a_row_lacks(tmp_path):
    text = "user,at,tag\n1,2024-01-01,x\n1,2024-01-02,y\n1,2024-01-03,y\n"
    config = {"history": SEEN, "features": {"seen": "vocabulary"}, "split": ALL_TRAIN}
    data = pipeline.Dataset(Steps(tmp_path, text, **config).output().path)
    assert list(data.manifest["prepared"]) == ["seen"]
    seen = data.transform([{"seen": ["too old", "y", "new"]}, {"seen": None}])["seen"]
    assert [list(row) for row in seen] == [[3, 1], []]
    with pytest.raises(DataError, match=r"Row 0 lacks the prepared column 'seen' \(tag, oldest"):
        data.transform([{"user": 1}])


def test_the_method_last_holds_out_each_keys_latest_rows(tmp_path):
    table = random_table(10, 150, keys=30)
    split = {"method": "last", "key": "user", "column": "at", "last": {"eval": 2, "test": 1}}
    text, features = table.to_csv(index=False), {"id": "keep"}
    steps = Steps(tmp_path, text, columns=COLUMNS, features=features, split=split, sizes=TINY)
    for name in steps.counts:
        table.loc[by_id(steps, "id", split=name)["id"], "split"] = name
    table["order"] = table["split"].map({"train": 0, "eval": 1, "test": 2})
    assert set(table.loc[table["user"].isna(), "split"]) == {"train"}
    sizes = set()
    for _, rows in table.sort_values(["at", "order"]).groupby("user"):
        held_out = ["eval", "eval", "test"] if len(rows) > 3 else []
        assert list(rows["split"]) == ["train"] * (len(rows) - len(held_out)) + held_out
        sizes.add(len(rows))
    assert {3, 4} <= sizes
