"""DuckDB, which reads JSON and lists, and helps to tell whether a CSV file has a header."""

import functools
from typing import Any


def connection() -> Any:
    """Returns a new connection, whose queries run on the caller's thread."""
    return _database().cursor()


@functools.cache
def _database() -> Any:
    """Returns the shared database. Opening it takes as long as twenty queries on a file's head."""
    import duckdb

    return duckdb.connect(config={"threads": 1})
