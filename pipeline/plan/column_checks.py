"""Checks that the columns which a config names exist, and suit what it does with them."""

from collections.abc import Iterable, Mapping

from pipeline.config.model import Config
from pipeline.config.uses import Role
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
    """Returns the columns of a key, or raises a ConfigError if one has an unsuitable type.

    Floats are refused, since a float may have lost the digits that tell two keys apart.
    """
    key_columns = tuple(named(where, name, columns) for name in names)
    for column in key_columns:
        if column.shape or column.type.is_file or column.type.is_fractional:
            kind = "a list" if column.shape else column.type.name
            raise ConfigError(
                f"{where}: {column.name!r} is {kind}, and a key is an int, a string, a bool or a"
                " timestamp. Set its type under `columns`."
            )
    return key_columns


def time(where: str, name: str, columns: Mapping[str, RawColumn]) -> RawColumn:
    """Returns the column that puts rows in order."""
    column = named(where, name, columns)
    if column.shape or not (column.type.is_time or column.type.is_number):
        raise ConfigError(
            f"{where}: {name!r} must be a timestamp or a number. Set its type under `columns`."
        )
    return column


def span(where: str, key: str, given: float | str | None, times: RawColumn) -> None:
    """Raises a ConfigError unless a span is a duration for timestamps, or a number for numbers."""
    if given and times.type.is_time != isinstance(given, str):
        wanted = "a duration, such as 30d" if times.type.is_time else "a number"
        hint = (
            ""
            if times.type.is_time
            else " If it holds dates, give it `type: timestamp` and a `format`."
        )
        raise ConfigError(
            f"{where}: {times.name!r} is {times.type.name}, so `{key}` must be {wanted}.{hint}"
        )


def check_types(config: Config) -> None:
    """Raises a ConfigError unless every column has its type."""
    for name, column in config.columns.items():
        if column.type is None:
            raise ConfigError(
                f"columns.{name}: there is no sample to infer from, so give a `type`."
            )


def check_uses(config: Config, columns: Mapping[str, RawColumn]) -> None:
    """Raises a ConfigError if a filter, a split, a target or a shape cannot use its column.

    Features, joins, histories and SQL check their own columns when they are bound.
    """
    needs_one_value = Role.FILTERED | Role.SPLIT_COLUMN | Role.PLACING
    checked_here = needs_one_value | Role.DEDUPE | Role.SPLIT_KEY | Role.IGNORED | Role.CONTEXT
    checked_here |= Role.CARRIED | Role.STEPPED
    for use in config.uses():
        is_column_target = use.role & Role.TARGET and use.column not in (config.features or ())
        if use.role & checked_here or is_column_target:
            column = named(use.key, use.column, columns)
            if use.role & needs_one_value and (column.shape or column.type.is_file):
                raise ConfigError(
                    f"{use.column!r} holds lists or images, which cannot filter, split or group."
                    + " For a table with a row for each box, use `boxes`." * column.type.is_file
                )
