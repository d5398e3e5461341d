"""Small random tables with ties and gaps, as files and in DuckDB."""

import duckdb
import numpy as np
import pandas as pd


def random_table(seed, rows, keys):
    """Keys, amounts and tags have gaps. Times tie or nearly tie, and are in no order."""
    random = np.random.default_rng(seed)

    def with_gaps(values, kind):
        return pd.Series(values, dtype=kind).mask(random.random(rows) < 0.12)

    milliseconds = random.integers(0, 12, rows) * 43_200_000 + random.integers(0, 2, rows) * 250
    return pd.DataFrame(
        {
            "id": range(rows),
            "user": with_gaps(random.zipf(1.5, rows) % keys, "Int64"),
            "shop": with_gaps(random.choice(["a", "b", "c d"], rows), "string"),
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(milliseconds, "ms"),
            "step": random.integers(-5, 20, rows),
            "amount": with_gaps(random.integers(-40, 40, rows) / 4, "Float64"),
            "tag": with_gaps(random.choice(list("xyz"), rows), "string"),
        }
    )


COLUMNS = {
    "user": "int",
    "shop": "string",
    "at": "timestamp",
    "step": "int",
    "amount": "float",
    "tag": "string",
}


def query(sql, **tables):
    """Returns the columns of a result as lists, with None for NULL."""
    with duckdb.connect(config={"threads": 1}) as database:
        for name, table in tables.items():
            database.register(name, table)
        rows = database.execute(sql).fetchall()
        names = [column[0] for column in database.description]
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def by_id(steps, *names, split="train"):
    """Returns some raw columns in the same form, in the order of `id`."""

    def plain(value):
        if isinstance(value, list):
            return list(map(plain, value))
        return None if value != value or value in ("", -(2**63)) else value

    rows = sorted(steps.raw(split).to_pylist(), key=lambda row: row["id"])
    return {name: [plain(row[name]) for row in rows] for name in names}
