"""A guess at how one column is spelt."""

from dataclasses import dataclass

from pipeline.messages import advice
from pipeline.messages.findings import Finding
from transforms.columns.spelling import Column


@dataclass(frozen=True)
class Guess:
    """A column with its guessed type.

    `warning` and `ambiguity` are sentences without a subject. "Column 'x'" is put before them.

    Attributes:
        ambiguity: Why the column cannot be used until the config says more. Until then, its type is
            string.
        is_unreadable: Whether its cells are of a type that cannot be stored.
        zones: The offsets or zones that its times state, with "" for none.
        stops: The other readings of its numbers, which stop a run that uses the column.
    """

    column: Column
    warning: str = ""
    ambiguity: str = ""
    is_unreadable: bool = False
    zones: frozenset[str] = frozenset()
    stops: tuple[Finding, ...] = ()


def typed(column: Column, kind: str, **more: object) -> Column:
    """Returns the column with a type, and with any more keys changed."""
    return column.changed(type=kind, **more)


def quoted(name: str, column: Column) -> str:
    """Returns the setting that gives a column a spelling, for a message."""
    return advice.for_column(name, **column.model_dump(mode="json", exclude_defaults=True))


def tolerable(faults: int, total: int) -> bool:
    """Whether so few cells fail to parse that a column can still be of the type.

    A row of units under the header is one source of such cells.
    """
    return faults <= max(2, total // 20) and 2 * faults < total
