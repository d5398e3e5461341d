"""Binds each `join` to the columns of the input and of its side table."""

from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.config.join import Join
from pipeline.config.model import Config
from pipeline.config.tables import Table
from pipeline.errors import ConfigError
from pipeline.input import parsing
from pipeline.plan import column_checks
from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.columns.spelling import Column


@dataclass(frozen=True)
class Matching:
    """The columns of one table by which its rows are matched with those of the other."""

    key: tuple[RawColumn, ...]
    time: RawColumn | None

    @property
    def columns(self) -> list[RawColumn]:
        """The key's columns, and then the time column if there is one."""
        return [*self.key, *filter(None, [self.time])]


@dataclass(frozen=True)
class SideTable:
    """One checked join.

    Attributes:
        spellings: How to parse each column of the side table, by the name that it has there.
        ours: The input's columns by which rows are matched.
        theirs: The side table's columns by which rows are matched.
    """

    join: Join
    spellings: dict[str, Column]
    ours: Matching
    theirs: Matching


def joined_spellings(config: Config) -> dict[str, Column]:
    """Returns how the side tables spell the columns that they add."""
    return {
        added: join.columns[name].under(join)
        for join in config.join
        for added, name in join.added.items()
    }


def side_tables(config: Config, columns: Mapping[str, RawColumn]) -> list[SideTable]:
    """Returns the checked joins. A join may use the columns that earlier joins add."""
    tables, available = [], set(config.columns)
    for join in config.join:
        where = f"join ({join.name})"
        ours, theirs = matchings(where, join.key, join.as_of or {}, columns, raw_columns(join))
        if ours.time:
            column_checks.span(where, "within", join.within, ours.time)
        for column in inputs_for(ours.columns):
            if column.name not in available:
                raise ConfigError(
                    f"{where}: it needs {column.name!r}, which the rows do not have yet. Joins are"
                    " made in their order, and before `history`."
                )
        available |= set(join.added)
        tables.append(SideTable(join, join.spellings, ours, theirs))
    return tables


def raw_columns(table: Table) -> dict[str, RawColumn]:
    """Returns the columns of a side table, by the names that they have there."""
    return {name: parsing.raw_column(name, spelling) for name, spelling in table.spellings.items()}


def matchings(
    where: str,
    key: Mapping[str, str],
    time: Mapping[str, str],
    our_columns: Mapping[str, RawColumn],
    their_columns: Mapping[str, RawColumn],
) -> tuple[Matching, Matching]:
    """Returns the input's columns of some pairs and the side table's, which must have one type."""
    ours = _matching(where, list(key), list(time), our_columns)
    theirs = _matching(where, list(key.values()), list(time.values()), their_columns)
    for our_column, their_column in zip(ours.columns, theirs.columns, strict=True):
        if our_column.type.name != their_column.type.name:
            raise ConfigError(
                f"{where}: {our_column.name!r} is {our_column.type.name} in the input, and"
                f" {their_column.name!r} is {their_column.type.name} in the side table. Give"
                " both the same type, under `columns` and under the side table's own `columns`."
            )
    return ours, theirs


def _matching(
    where: str, key: list[str], times: list[str], columns: Mapping[str, RawColumn]
) -> Matching:
    time = column_checks.time(where, times[0], columns) if times else None
    return Matching(column_checks.key(where, key, columns), time)
