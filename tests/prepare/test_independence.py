"""A value depends on its own cell and feature, and not on other cells, files or features."""

import itertools

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pipeline.input import parsing
from pipeline.plan.infer import sample
from pipeline.plan.infer.verify import unexpected_cells
from tests.input.parsing.test_in_graph import spellings
from tests.steps import Steps
from tests.tables import records, saved
from transforms.columns.spelling import Column

pytestmark = pytest.mark.slow

ROWS = 900
EXTREME_TIMES = [
    "9999-12-31",
    "0001-01-01",
    "2024-01-01T00:00:00.123456789",
    "1500-06-01 10:00+02:00",
]


@pytest.mark.parametrize("seed", range(2))
def test_a_cell_parses_the_same_beside_any_other(seed):
    random = np.random.default_rng(seed)
    for settings, cells in spellings(seed):
        column = Column(**settings)
        cells = [*random.permutation(cells)[:40], *EXTREME_TIMES, "[1,[2],3,4]", "1;[2]", "[3;4]"]
        together = parsing.parse(pa.array(cells), column)
        for cell, value, is_faulty in zip(cells, together.values, together.faulty, strict=True):
            alone = parsing.parse(pa.array([cell]), column)
            assert alone.faulty[0] == is_faulty, (settings, cell)
            assert is_faulty or repr(alone.values[0].as_py()) == repr(value.as_py()), (
                settings,
                cell,
            )


def generated_table(seed):
    """Some of its columns have a rare cell that decides their type, or only seem to be ids."""
    random = np.random.default_rng(seed)

    def with_rare(values, cell):
        values = values.astype(str).astype(object)
        values[random.integers(ROWS, size=random.integers(3))] = cell
        return values

    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(10**9, size=ROWS), "ms")
    return pd.DataFrame(
        {
            "n": random.permutation(ROWS),
            "user_id": random.integers(ROWS // 2, size=ROWS),
            "visits": with_rare(random.integers(50, size=ROWS), "1.5"),
            "area": with_rare(random.integers(10, 99, size=ROWS), "007"),
            "price": [f"${one:,.2f}" for one in random.uniform(1, 3e6, ROWS)],
            "score": random.normal(size=ROWS),
            "at": times.astype(str),
            "ok": random.choice(["Yes", "yes", "No"], ROWS, p=[0.6, 0.1, 0.3]),
            "y": random.choice(["a", "b"], ROWS),
        }
    )


SPLITS = [{}, {"key": "visits"}, {"method": "stratified"}, {"method": "time", "column": "at"}]


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 128)
    monkeypatch.setattr(unexpected_cells, "MAX_ROWS", 128)


@pytest.mark.parametrize("seed", range(8))
def test_any_order_and_cut_of_the_files_gives_the_same_shards(tmp_path, small_sample, seed):
    table, random = generated_table(seed), np.random.default_rng(seed)
    config = {"label": "y", "split": SPLITS[seed % 4]}
    if seed >= 4:
        config["features"] = {"score": "z_score", "area": "vocabulary"}

    def shards(rows):
        cuts = [0, *sorted(random.choice(range(1, ROWS), random.integers(4), replace=False)), ROWS]
        files = {
            f"{random.integers(10**6)}.csv": rows[start:stop]
            .sample(frac=1, axis=1, random_state=random)
            .to_csv(index=False)
            for start, stop in itertools.pairwise(cuts)
        }
        return Steps(tmp_path, files, **config).output().checksums

    orders = [table.sort_values(name) for name in ("n", "user_id", "area", "visits")]
    assert [shards(rows) for rows in orders] == [shards(table)] * 4


FEATURES = {
    "score": "z_score",
    "band": {"op": "bucketize", "column": "score"},
    "ratio": "keep",
    "price": "vocabulary",
    "visits": "vocabulary",
    "when": {"op": "z_score", "column": "at"},
    "moment": {"op": "hash", "column": "user_id", "buckets": 9},
    "day": {"op": "calendar", "column": "at"},
    "lag": "keep",
    "ok": "one_hot",
    "rate": {"op": "target_mean", "column": "area"},
    "last_area": {"op": "keep", "fill": 0},
    "last_score": "keep",
}


@pytest.mark.parametrize("seed", range(8))
def test_adding_a_feature_changes_no_other_feature_and_no_split(tmp_path, seed):
    random, table = np.random.default_rng(seed), generated_table(seed)
    table["step"] = random.integers(20, size=ROWS)
    file, names = saved(tmp_path, table), random.permutation(list(FEATURES)).tolist()
    split = [*SPLITS[1:], {"method": "hash"}][seed % 4]
    earlier = {"by": "ok", "order_by": "step", "last": 2}

    def stored(count):
        features = {"n": "keep"} | {name: FEATURES[name] for name in names[:count]}
        derive = {"ratio": "score / (n + 1)", "lag": 'epoch("at") % 7'}
        history = {f"last_{of}": {"of": of, **earlier} for of in ("area", "score")}
        sections = {
            key: {name: one for name, one in section.items() if name in features}
            for key, section in (("derive", derive), ("history", history))
        }
        config = {
            "input": {"files": file},
            "label": "y",
            "split": split,
            "columns": {"ok": "string"},
        }
        return records(Steps(tmp_path, features=features, **config, **sections).output())

    fewer, more, everything = map(stored, [3, 7, len(names)])
    pd.testing.assert_frame_equal(more[list(fewer)], fewer, check_exact=True)
    pd.testing.assert_frame_equal(everything[list(more)], more, check_exact=True)


EXPRESSIONS = ["a - b", "a * c - b * c", "(a + c) / b", "a > b", "a = b", "round(a - b, 2)"]
EXPRESSIONS += ["floor(a * 100) - floor(b * 100)", "epoch(t - u)", "t < u", "greatest(a, b) - b"]
EXPRESSIONS += ["date_diff('second', u, t)", "CASE WHEN c <= 0.1 THEN a - b ELSE c END"]


@pytest.mark.parametrize("seed", range(8))
def test_derived_values_equal_duckdbs_on_the_files_own_digits(tmp_path, seed):
    random, digits = np.random.default_rng(seed), seed % 4 + 1
    a = (random.uniform(1, 10, 200) * 10.0 ** (seed + 1)).round(digits)
    u = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(10**13, size=200), "us")
    table = {
        "i": range(200),
        "a": a,
        "b": (a + random.integers(-2, 3, 200) / 10**digits).round(digits),
    }
    table |= {"c": random.choice([0.1, 0.7, 1e-3, 123.456], 200), "u": u}
    table["t"] = u + pd.to_timedelta(random.integers(-2, 3, 200) * 10 ** (seed % 7), "us")
    file, derive = saved(tmp_path, table), {f"d{at}": sql for at, sql in enumerate(EXPRESSIONS)}
    features = {"i": "keep"} | {name: {"op": "keep", "fill": 0} for name in derive}
    config = {"derive": derive, "features": features, "filters": [{"where": "a <> b OR t <> u"}]}
    found = records(Steps(tmp_path, input={"files": {"train": file}}, **config).output())
    selected = ", ".join(f"({sql})::DOUBLE AS {name}" for name, sql in derive.items())
    expected = duckdb.sql(
        f"SELECT i, {selected} FROM '{file}' WHERE a <> b OR t <> u ORDER BY i"
    ).df()
    np.testing.assert_array_equal(
        found.sort_values("i")[list(expected)].to_numpy(np.float32), expected.to_numpy(np.float32)
    )
