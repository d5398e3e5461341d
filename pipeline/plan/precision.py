"""Which raw tensors are wide. Unless the config says, the job finds that out from the rows."""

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
        wide: The columns whose usual raw tensor would round such a digit.
        dense: Those whose values lie so close together that scaling would show their rounding.
    """

    wide: frozenset[str] = frozenset()
    dense: frozenset[str] = frozenset()


def with_wide(config: Config, names: Collection[str], wide: bool | None = True) -> Config:
    """Sets `wide` for some columns of the files, side tables or histories, unless it is false."""

    def changed(entries: Mapping[str, _Entry], own_names: Collection[str]) -> dict[str, _Entry]:
        return {
            name: entry.changed(wide=wide) if name in own_names and _may_change(entry) else entry
            for name, entry in entries.items()
        }

    joins = [
        join.changed(columns=changed(join.columns, {join.added.get(name, "") for name in names}))
        for join in config.join
    ]
    columns, history = changed(config.columns, names), changed(config.history, names)
    return config.changed(columns=columns, join=tuple(joins), history=history)


def wide_columns(config: Config, wide: bool = True) -> set[str]:
    """Returns the columns of which a config says that they are wide, or that they are not."""
    joined = {name: join.columns[own] for join in config.join for name, own in join.added.items()}
    entries: dict[str, Column | History] = {**config.columns, **joined, **config.history}
    return {name for name, entry in entries.items() if entry.wide is wide}


def _may_change(entry: Column | History) -> bool:
    has_twin = isinstance(entry, History) or entry.column_type.narrow != entry.column_type.wide
    return has_twin and entry.wide is not False
