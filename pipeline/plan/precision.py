"""Which raw tensors are wide. Unless the config says so, the job decides from the rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypeVar

from pipeline.config.history import History
from pipeline.config.model import Config
from transforms.columns.spelling import Column

_Entry = TypeVar("_Entry", Column, History)


@dataclass(frozen=True)
class Precision:
    """What the graph needs in order to round no digit that matters.

    Attributes:
        wide: The columns whose usual raw tensor would round a digit that matters.
        dense: The columns whose values lie so close together that scaling would show their
            rounding.
    """

    wide: frozenset[str] = frozenset()
    dense: frozenset[str] = frozenset()


def with_wide(config: Config, names: Collection[str], wide: bool | None = True) -> Config:
    """Returns the config with `wide` set for the named columns, except where it is false.

    The names may be of columns of the files, of side tables or of histories.
    """

    def changed(entries: Mapping[str, _Entry], entry_names: Collection[str]) -> dict[str, _Entry]:
        return {
            name: entry.changed(wide=wide) if name in entry_names and _may_change(entry) else entry
            for name, entry in entries.items()
        }

    joins = [
        join.changed(columns=changed(join.columns, {join.added.get(name, "") for name in names}))
        for join in config.join
    ]
    columns, history = changed(config.columns, names), changed(config.history, names)
    return config.changed(columns=columns, join=tuple(joins), history=history)


def wide_columns(config: Config, wide: bool = True) -> set[str]:
    """Returns the columns whose `wide` setting in the config equals `wide`."""
    joined = {
        name: join.columns[side_name]
        for join in config.join
        for name, side_name in join.added.items()
    }
    entries: dict[str, Column | History] = {**config.columns, **joined, **config.history}
    return {name for name, entry in entries.items() if entry.wide is wide}


def _may_change(entry: Column | History) -> bool:
    has_wide_form = isinstance(entry, History) or entry.column_type.narrow != entry.column_type.wide
    return has_wide_form and entry.wide is not False
