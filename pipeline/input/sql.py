"""DuckDB, which reads JSON and lists, and helps to tell whether a CSV file has a header."""

import functools
from typing import Any


def connection() -> Any:
    """Returns a connection of the caller's own, whose queries run on the caller's thread."""
    return _database().cursor()


@functools.cache
def _database() -> Any:
    """Opening one takes twenty times as long as a query on a file's head."""
    import duckdb

    return duckdb.connect(config={"threads": 1})
