"""Binds what needs each key's rows in the order of time: `history`, and some split methods."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pipeline.config.aggregates import AGGREGATES
from pipeline.config.history import History
from pipeline.config.model import Config
from pipeline.config.tables import Table
from pipeline.errors import ConfigError
from pipeline.input import parsing
from pipeline.plan import column_checks, joins
from pipeline.plan.joins import Matching
from transforms.columns.raw_column import RawColumn
from transforms.columns.spelling import Column


@dataclass(frozen=True)
class EventTable:
    """A side table whose rows are the earlier rows of some histories.

    Attributes:
        number: Its place among the config's `side_tables`.
        theirs: Its own columns of the key and the time.
    """

    options: Table
    number: int
    theirs: Matching


@dataclass(frozen=True)
class Timeline:
    """One way to put rows in order: by a key, and then by a time.

    Attributes:
        histories: The columns that are made of the rows in that order.
        values: The columns that the histories name under `of`.
        table: The side table that has those columns, unless the input does.
    """

    key: tuple[RawColumn, ...]
    time: RawColumn
    histories: dict[str, History] = field(default_factory=dict)
    values: dict[str, RawColumn] = field(default_factory=dict)
    table: EventTable | None = None

    @property
    def columns(self) -> list[RawColumn]:
        """Every column of the input that the timeline reads."""
        return [*self.key, self.time, *(() if self.table else self.values.values())]


def fresh_column(history: str) -> str:
    """Names the column that says how many items at the end of a list no earlier list has held."""
    return f"\0fresh {history}"


def history_spelling(
    name: str, history: History, columns: Mapping[str, RawColumn], spellings: Mapping[str, Column]
) -> Column:
    """Returns the type of a history's column. Strings and times are spelt as their source is.

    Numbers are plain, since a decimal comma cannot stand in a list in brackets.
    """
    where, source = f"history.{name}", None
    if history.table:
        columns, spellings = joins.raw_columns(history.table), history.table.spellings
    if history.of:
        source = column_checks.named(where, history.of, columns)
        if source.shape or source.type.is_file:
            raise ConfigError(
                f"{where}: {source.name!r} holds lists or images, of which no history can be made."
            )
    if not history.aggregate:
        assert source
        plain = parsing.plain_spelling(source)
        spelling = plain if source.type.is_number else spellings.get(source.name, plain)
        return spelling.changed(shape=(None,), optional=False, wide=history.wide)
    aggregate = AGGREGATES[history.aggregate]
    if source and aggregate.needs_numbers:
        if source.type.is_text or source.type.is_time:
            raise ConfigError(
                f"{where}: {history.aggregate} takes numbers, and {source.name!r} is"
                f" {source.type.name}."
            )
        if source.type.is_fractional:
            return Column(type=source.type.name).changed(wide=history.wide)
    return Column(type=aggregate.type).changed(wide=history.wide)


def of_histories(
    config: Config, columns: Mapping[str, RawColumn], used: Collection[str]
) -> list[Timeline]:
    """Checks every history, and returns the timelines of the histories in `used`."""
    timelines: dict[object, Timeline] = {}
    tables = [table.model_dump() for table in config.side_tables]
    for name, history in config.history.items():
        where = f"history.{name}"
        table = history.table
        sources = joins.raw_columns(table) if table else columns
        ours, theirs = joins.matchings(where, history.key, history.time, columns, sources)
        assert ours.time
        column_checks.span(where, "within", history.within, ours.time)
        column_checks.span(where, "delay", history.delay, ours.time)
        if name in used:
            number = tables.index(table.model_dump()) if table else None
            events = EventTable(table, number or 0, theirs) if table else None
            order = frozenset(history.key.items()), *history.time.items(), number
            timeline = timelines.setdefault(order, Timeline(ours.key, ours.time, table=events))
            timeline.histories[name] = history
            if history.of:
                timeline.values[history.of] = sources[history.of]
    return list(timelines.values())


def of_split(config: Config, columns: Mapping[str, RawColumn]) -> Timeline | None:
    """Returns the timeline by which the split's method divides each key's rows, if it does."""
    split = config.split
    if not (split.divides_keys and split.key and split.column):
        return None
    key = column_checks.key("split.key", split.key, columns)
    return Timeline(key, column_checks.time("split.column", split.column, columns))
