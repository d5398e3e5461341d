from decimal import ROUND_HALF_UP, Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from transforms.columns import TYPES, decimals
from transforms.columns.raw_column import RawColumn
from transforms.columns.zones import zone_named
from transforms.lazy import tf
from transforms.sql import checking
from transforms.sql.evaluating import table_with_derived
from transforms.sql.syntax import ExpressionError

HALF_HOUR = 1800 * 10**6


def time_column(name, zone):
    return RawColumn(name, TYPES["timestamp"].wide, zone=zone)


@pytest.mark.slow
@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "America/New_York", "Asia/Kathmandu"])
def test_sql_on_a_clock_equals_duckdb_in_that_time_zone(zone):
    changes = zone_named(zone).changes
    near_changes = (
        changes[(changes > 0) & (changes < 2 * 10**15)][:, None] + np.arange(-4, 5) * HALF_HOUR
    )
    far = np.random.default_rng(0).integers(0, 2 * 10**17, 300)
    times = np.concatenate([near_changes.ravel(), far])
    database = duckdb.connect()
    database.execute(f"SET TimeZone = '{zone}'")
    database.register("rows", pa.table({"t": pa.array(times, pa.timestamp("us", "UTC"))}))
    for sql in (
        "hour(t) * 60 + minute(t)",
        "isodow(t) + 10 * dayofyear(t)",
        "epoch(date_trunc('month', t))",
        "t::DATE - DATE '2000-01-01'",
        "date_diff('minute', t, t + INTERVAL 1 DAY)",
        "hour(t - 2 * INTERVAL 1 WEEK + INTERVAL 24 HOUR)",
        "(t > '2010-03-14 02:30:00')::BIGINT",
        "date_diff('month', TIMESTAMP '2000-01-31 23:00:00', t)",
    ):
        column = checking.derive("found", sql, {"t": time_column("t", zone)})
        found = table_with_derived(pa.table({"t": times}), [column])["found"].to_pylist()
        assert found == [row[0] for row in database.sql(f"SELECT {sql} FROM rows").fetchall()], sql

    database.register(
        "local", pa.table({"t": pa.array(times + 5 * 3600 * 10**6, pa.timestamp("us"))})
    )
    instants = database.sql("SELECT epoch_us(t::TIMESTAMPTZ) FROM local").fetchnumpy().popitem()[1]
    assert zone_named(zone).parsed_instants(times + 5 * 3600 * 10**6).tolist() == instants.tolist()


def test_times_of_two_zones_can_be_subtracted_and_have_no_one_calendar():
    columns = {"a": time_column("a", "+09:00"), "b": time_column("b", "-08:00")}
    hours = checking.derive("found", "date_diff('hour', a, b) * 100 + hour(a) + hour(b)", columns)
    assert table_with_derived(pa.table({"a": [0], "b": [0]}), [hours])["found"].to_pylist() == [25]
    with pytest.raises(ExpressionError, match="several zones"):
        checking.derive("found", "hour(coalesce(a, b))", columns)


def test_a_float32_widens_to_its_decimal_in_the_graph_as_in_numpy():
    random = np.random.default_rng(0)
    short = np.array(
        [float(f"{random.integers(10**6)}e{random.integers(-15, 15)}") for _ in range(9999)]
    )
    numbers = np.concatenate([short, random.normal(size=9999), [0, np.nan, np.inf]]).astype(
        np.float32
    )
    widened = decimals.parsed_as_written(numbers)
    np.testing.assert_array_equal(widened[: len(short)], short)
    np.testing.assert_array_equal(decimals.as_written(tf.constant(numbers)), widened)


def test_prices_are_rounded_by_the_value_of_their_double():
    prices = np.arange(-20_000, 20_000, 5) / 1000
    column = checking.derive("found", "round(p, 2)", {"p": RawColumn("p", TYPES["float64"])})
    found = table_with_derived(pa.table({"p": prices}), [column])["found"].to_pylist()
    cent = Decimal("0.01")
    assert found == [float(Decimal(price).quantize(cent, ROUND_HALF_UP)) for price in prices]
