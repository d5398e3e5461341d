"""DuckDB, which reads JSON and lists, and helps to tell whether a CSV file has a header."""

import functools
from typing import Any

import pyarrow as pa


def connection() -> Any:
    """Returns a new connection, whose queries run on the caller's thread."""
    return _database().cursor()


@functools.cache
def _database() -> Any:
    """Returns the shared database. Opening it takes as long as twenty queries on a file's head."""
    import duckdb

    return duckdb.connect(config={"threads": 1})


def as_json(values: pa.Array) -> pa.StringArray:
    """Returns nested values as JSON text."""
    with connection() as database:
        database.register("cells", pa.table({"cell": values}))
        texts = database.sql("SELECT to_json(cell)::VARCHAR FROM cells").to_arrow_table()[0]
    return texts.combine_chunks()
