"""Binds the config's SQL to the columns, and checks its types."""

from collections.abc import Iterable, Mapping

from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.formats import parsing
from pipeline.names import folded
from transforms.column_types.raw_column import RawColumn
from transforms.sql.expressions import DerivedColumn
from transforms.sql.values import BOOLEAN


def all_columns(config: Config) -> dict[str, RawColumn]:
    """Returns the columns of the files, and then the derived ones."""
    check_names(config, config.columns)
    columns = {
        name: parsing.raw_column(name, column.under(config.input))
        for name, column in config.columns.items()
        if column.type
    }
    for name, sql in config.derive.items():
        columns[name] = _checked(f"derive.{name}", name, sql, columns)
    return columns


def conditions(config: Config, columns: Mapping[str, RawColumn]) -> list[DerivedColumn]:
    """Returns a column for each `where`, under a name that no file's column has."""
    found = []
    for number, sql in enumerate(config.conditions):
        column = _checked("filters.where", f"\0where{number}", sql, columns)
        if column.expression.type != BOOLEAN:
            raise ConfigError(
                f"filters.where: {sql!r} gives {column.expression.type}, and must be true or"
                " false. Compare it with something."
            )
        found.append(column)
    return found


def check_names(config: Config, file_columns: Iterable[str]) -> None:
    """Raises a ConfigError if a derived column would hide another."""
    taken = {folded(name): name for name in file_columns} if config.derive else {}
    for name in config.derive:
        if folded(name) in taken:
            raise ConfigError(
                f"derive.{name}: there is a column {taken[folded(name)]!r} already. Give the"
                " derived one another name. Its type is that of its expression, so `columns` does"
                " not list it."
            )
        taken[folded(name)] = name


def _checked(key: str, name: str, sql: str, known: Mapping[str, RawColumn]) -> DerivedColumn:
    from transforms.sql import checking  # Only a config with SQL waits for sqlglot's import.

    try:
        return checking.derive(name, sql, known)
    except ValueError as error:
        raise ConfigError(f"{key}: {error}") from None
