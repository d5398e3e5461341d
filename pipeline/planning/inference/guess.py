"""A guess at how one column is spelt."""

from dataclasses import dataclass

from pipeline.config.input import Column


@dataclass(frozen=True)
class Guess:
    """A column with its type. Each sentence lacks only the column as its subject.

    Attributes:
        ambiguity: Why the column cannot be used until the config says more. It is a string so far.
    """

    column: Column
    warning: str = ""
    ambiguity: str = ""


def typed(column: Column, kind: str, **more: object) -> Column:
    """Returns the column with a type, and with any more keys changed."""
    return column.changed(type=kind, **more)


def tolerable(faults: int, total: int) -> bool:
    """Whether a column is of a type despite a few cells, such as those of a row of units."""
    return faults <= max(2, total // 20) and 2 * faults < total
