"""Whichever library has written a Parquet file, its values are those that DuckDB reads."""

import datetime
import decimal
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.harness import read

ROWS = 24
random = np.random.default_rng(0)


def whole(kind):
    limits = np.iinfo(kind)
    return random.integers(max(limits.min, -(2**62)), min(limits.max, 2**62), ROWS).tolist()


def times(first_year, last_year):
    years, seconds = random.integers(first_year, last_year, ROWS), random.integers(0, 10**7, ROWS)
    return [
        datetime.datetime(year, 1, 1) + datetime.timedelta(seconds=int(later))
        for year, later in zip(years, seconds, strict=True)
    ]


EIGHTHS = (random.integers(-999, 999, ROWS) / 8).tolist()
WORDS = [f"wörd {number} of some length" for number in random.integers(0, 9, ROWS)]
CLOCKS = [moment.time() for moment in times(2000, 2001)]
LISTS = [random.integers(0, 99, 1 + row % 3).tolist() for row in range(ROWS)]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]

COLUMNS = {
    "bool": (pa.bool_(), [value > 0 for value in EIGHTHS]),
    **{name: (pa.type_for_alias(name), whole(name)) for name in INTEGERS},
    "float16": (pa.float16(), EIGHTHS),
    "float32": (pa.float32(), EIGHTHS),
    "float64": (pa.float64(), EIGHTHS),
    "decimal": (pa.decimal128(12, 3), list(map(decimal.Decimal, EIGHTHS))),
    "string": (pa.string(), WORDS),
    "large_string": (pa.large_string(), WORDS),
    "string_view": (pa.string_view(), WORDS),
    "dictionary": (pa.dictionary(pa.int8(), pa.string()), WORDS),
    "json": (pa.json_(), [f'{{"n": {row}}}' for row in range(ROWS)]),
    "uuid": (pa.uuid(), [uuid.UUID(bytes=random.bytes(16)).bytes for _ in range(ROWS)]),
    "date": (pa.date32(), [moment.date() for moment in times(1000, 9000)]),
    "timestamp_ms": (pa.timestamp("ms"), times(1000, 9000)),
    "timestamp_us": (pa.timestamp("us"), times(1000, 9000)),
    "timestamp_ns": (pa.timestamp("ns"), times(1700, 2200)),
    "timestamp_zone": (pa.timestamp("us", "Asia/Tokyo"), times(1960, 2030)),
    "time_ms": (pa.time32("ms"), CLOCKS),
    "time_us": (pa.time64("us"), CLOCKS),
    "list": (pa.list_(pa.int32()), LISTS),
    "large_list": (pa.large_list(pa.int64()), LISTS),
    "fixed_list": (pa.list_(pa.int64(), 1), [items[:1] for items in LISTS]),
    "list_of_views": (pa.list_(pa.string_view()), [[word, "x"] for word in WORDS]),
}

WRITERS = {
    "pyarrow": pq.write_table,
    "pyarrow without its schema": lambda table, path: pq.write_table(
        table, path, store_schema=False
    ),
    "spark": lambda table, path: pq.write_table(table, path, flavor="spark", store_schema=False),
    "duckdb": lambda table, path: duckdb.from_arrow(table).write_parquet(str(path)),
    "polars": lambda table, path: polars.from_arrow(table).write_parquet(path),
    "pandas": lambda table, path: table.to_pandas(types_mapper=pd.ArrowDtype).to_parquet(path),
}


def read_by_duckdb(path):
    """Returns each column, with times as microseconds and times of day as seconds."""
    table, values = duckdb.read_parquet(str(path)), {}
    for name, kind in zip(table.columns, map(str, table.types), strict=True):
        forms = {"TIMESTAMP": "epoch_us({})", "DATE": "epoch_us({})", "TIME": "epoch({})"}
        forms |= {"UUID": "{}::VARCHAR", "DECIMAL": "{}::DOUBLE"}
        form = next((sql for start, sql in forms.items() if kind.startswith(start)), "{}")
        values[name] = [value for (value,) in table.select(form.format(f'"{name}"')).fetchall()]
    return values


@pytest.mark.parametrize("writer", WRITERS)
def test_every_logical_type(tmp_path, writer):
    columns = {
        name: pa.array(values, getattr(kind, "storage_type", kind)).cast(kind)
        for name, (kind, values) in COLUMNS.items()
    }
    if writer == "duckdb":
        del columns["float16"]  # DuckDB takes none from Arrow.
    if writer == "polars":
        del columns["uuid"]  # Polars writes plain bytes for it.
    WRITERS[writer](pa.table(columns), tmp_path / "a.parquet")
    reading = read(tmp_path, tmp_path / "a.parquet", features=dict.fromkeys(columns, "keep"))
    assert reading.rejects == []
    for name, expected in read_by_duckdb(tmp_path / "a.parquet").items():
        assert reading.values[name] == expected, name


def test_a_missing_uuid_stays_missing(tmp_path):
    known = uuid.UUID(int=7)
    uuids = pa.array([None, known.bytes], pa.binary(16)).cast(pa.uuid())
    pq.write_table(pa.table({"u": uuids, "n": [1, 2]}), tmp_path / "a.parquet")
    reading = read(tmp_path, tmp_path / "a.parquet", features={"u": "keep"})
    assert reading.values["u"] == ["", str(known)]


def test_no_level_of_an_unnamed_index_is_a_column(tmp_path):
    index = pd.MultiIndex.from_arrays([[1, 1, 2], ["a", "b", "a"]])
    pd.DataFrame({"x": [0.5, 1.5, 2.5]}, index).to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path, tmp_path / "a.parquet").values == {"x": [0.5, 1.5, 2.5]}
