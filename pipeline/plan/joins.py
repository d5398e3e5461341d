"""Binds each `join` to the columns of the input and of its side table."""

from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.config.join import Join
from pipeline.config.model import Config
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
        """All of them."""
        return [*self.key, *filter(None, [self.time])]


@dataclass(frozen=True)
class SideTable:
    """One checked join.

    Attributes:
        spellings: How to parse each column of the side table, by the name that it has there.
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
    """Checks the joins, each of which may use the columns of those before it."""
    tables, known = [], set(config.columns)
    for join in config.join:
        where = f"join ({join.name})"
        spellings = {name: column.under(join) for name, column in join.columns.items()}
        their_columns = {name: parsing.raw_column(name, one) for name, one in spellings.items()}
        times = join.as_of or {}
        ours = _matching(where, list(join.key), list(times), columns)
        theirs = _matching(where, list(join.key.values()), list(times.values()), their_columns)
        for column in inputs_for(ours.columns):
            if column.name not in known:
                raise ConfigError(
                    f"{where}: it needs {column.name!r}, which the rows do not have yet. Joins are"
                    " made in their order, and before `history`."
                )
        for own, other in zip(ours.columns, theirs.columns, strict=True):
            if own.type.name != other.type.name:
                raise ConfigError(
                    f"{where}: {own.name!r} is {own.type.name} in the input, and {other.name!r} is"
                    f" {other.type.name} in the side table. Give both the same type, under"
                    " `columns` and under the join's own `columns`."
                )
        known |= set(join.added)
        tables.append(SideTable(join, spellings, ours, theirs))
    return tables


def _matching(
    where: str, key: list[str], times: list[str], columns: Mapping[str, RawColumn]
) -> Matching:
    time = column_checks.time(where, times[0], columns) if times else None
    return Matching(column_checks.key(where, key, columns), time)
