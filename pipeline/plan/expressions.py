"""Binds the config's SQL to the columns, and checks its types."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping

from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.input import parsing
from pipeline.plan.joins import joined_spellings
from pipeline.plan.timelines import history_spelling
from pipeline.rows.column_names import folded
from transforms.columns.raw_column import RawColumn
from transforms.columns.spelling import Column
from transforms.sql.expressions import DerivedColumn
from transforms.sql.values import BOOLEAN, VARCHAR


def all_columns(config: Config, dense: Collection[str] = ()) -> dict[str, RawColumn]:
    """Returns the columns of the files and side tables, then histories and derived columns."""

    def raw_column(name: str, spelling: Column) -> RawColumn:
        column = parsing.raw_column(name, spelling)
        return dataclasses.replace(column, is_dense=True) if name in dense else column

    check_names(config, config.columns)
    spellings = {name: column.under(config.input) for name, column in config.columns.items()}
    spellings |= joined_spellings(config)
    columns = {
        name: raw_column(name, spelling) for name, spelling in spellings.items() if spelling.type
    }
    waiting, tokenized = dict(config.history), config.tokenized_texts if config.derive else ()

    def add_histories(names: Iterable[str]) -> None:
        for name in list(names):
            spelling = history_spelling(name, waiting.pop(name), columns, spellings)
            columns[name] = raw_column(name, spelling)

    # A history may be of a derived column, and a later one may be derived from that history.
    for name, sql in config.derive.items():
        not_yet_derived = config.derive.keys() - columns
        add_histories(
            key for key, history in waiting.items() if history.own_source not in not_yet_derived
        )
        column = _checked(f"derive.{name}", name, sql, columns)
        is_tokenized = name in tokenized and column.expression.type == VARCHAR
        if is_tokenized and any(leaf.verbatim for leaf in column.leaves):
            column = dataclasses.replace(column, verbatim=True)
        columns[name] = column
    add_histories(waiting)
    return columns


def conditions(config: Config, columns: Mapping[str, RawColumn]) -> list[DerivedColumn]:
    """Returns a column for each `where`, under a name that no file's column has."""
    return [
        _condition("filters.where", f"\0where{number}", sql, columns)
        for number, sql in enumerate(config.conditions)
    ]


def sampled_rows(config: Config, columns: Mapping[str, RawColumn]) -> DerivedColumn | None:
    """Returns the column of `sample.where`, if the config has that."""
    sql = config.sample and config.sample.where
    return _condition("sample.where", "\0sampled", sql, columns) if sql else None


def _condition(key: str, name: str, sql: str, columns: Mapping[str, RawColumn]) -> DerivedColumn:
    column = _checked(key, name, sql, columns)
    if column.expression.type != BOOLEAN:
        raise ConfigError(
            f"{key}: {sql!r} gives {column.expression.type}, and must be true or false. Compare it"
            " with something."
        )
    return column


def check_names(config: Config, file_columns: Iterable[str]) -> None:
    """Raises a ConfigError if an added column would hide another."""
    taken = {folded(name): name for name in file_columns} if config.added_columns else {}
    join_remedy = "Give the join a `prefix`, which is put before the names of its columns."
    derive_remedy = (
        "Give the derived one another name. Its type is that of its expression, so `columns` does"
        " not list it."
    )
    added = [
        *(
            (f"join ({join.name})", name, join_remedy)
            for join in config.join
            for name in join.added
        ),
        *((f"history.{name}", name, "Give it another name.") for name in config.history),
        *((f"derive.{name}", name, derive_remedy) for name in config.derive),
    ]
    for key, name, remedy in added:
        if folded(name) in taken:
            existing = taken[folded(name)]
            raise ConfigError(f"{key}: there is a column {existing!r} already. {remedy}")
        taken[folded(name)] = name


def _checked(key: str, name: str, sql: str, known: Mapping[str, RawColumn]) -> DerivedColumn:
    from transforms.sql import checking

    try:
        return checking.derive(name, sql, known)
    except ValueError as error:
        raise ConfigError(f"{key}: {error}") from None
