"""Checks the columns by which rows are matched with other rows."""

from collections.abc import Iterable, Mapping

from pipeline.errors import ConfigError
from transforms.columns.raw_column import RawColumn
from transforms.options import suggest


def named(where: str, name: str, columns: Mapping[str, RawColumn]) -> RawColumn:
    """Returns a column, or raises a ConfigError that starts with `where`."""
    if name not in columns:
        raise ConfigError(f"{where}: unknown column {name!r}. {suggest(name, columns)}")
    return columns[name]


def key(
    where: str, names: Iterable[str], columns: Mapping[str, RawColumn]
) -> tuple[RawColumn, ...]:
    """Returns the columns of a key. A float may have lost the digits that tell two apart."""
    found = tuple(named(where, name, columns) for name in names)
    for column in found:
        if column.shape or column.type.is_file or column.type.is_fractional:
            kind = "a list" if column.shape else column.type.name
            raise ConfigError(
                f"{where}: {column.name!r} is {kind}, and a key is an int, a string, a bool or a"
                " timestamp. Set its type under `columns`."
            )
    return found


def time(where: str, name: str, columns: Mapping[str, RawColumn]) -> RawColumn:
    """Returns the column that puts rows in order."""
    column = named(where, name, columns)
    if column.shape or not (column.type.is_time or column.type.is_number):
        raise ConfigError(
            f"{where}: {name!r} must be a timestamp or a number. Set its type under `columns`."
        )
    return column
