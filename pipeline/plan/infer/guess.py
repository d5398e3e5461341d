"""A guess at how one column is spelt."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from transforms.columns.spelling import Column

RARE = 0.01
"""Up to this share of a column's cells may be strays, which say nothing of the others."""

AS_TEXT = "If the column is text or categories"


@dataclass(frozen=True)
class Remark:
    """A finding about a column, which is made only if the column is used.

    Attributes:
        predicate: A sentence without a subject. "Column 'x'" is put before it.
        readings: For a stop, each way to read the column, after the case in which it is right.
        rejected_share: The share of the rows that the guess rejects, if that is over the limit.
    """

    code: str
    predicate: str
    readings: Mapping[str, Column] = field(default_factory=dict)
    rejected_share: float = 0


@dataclass(frozen=True)
class Guess:
    """A column with its guessed type. If a remark is a stop, this is the plainest reading.

    Attributes:
        is_unreadable: Whether its cells are of a type that cannot be stored.
        zones: The offsets or zones that its times state, with "" for none.
        counts: The rows of each value, if the guess depends on these.
    """

    column: Column
    remarks: tuple[Remark, ...] = ()
    is_unreadable: bool = False
    zones: frozenset[str] = frozenset()
    counts: Mapping[str, int] | None = None

    def has(self, *codes: str) -> bool:
        """Whether a remark has one of the codes."""
        return any(remark.code in codes for remark in self.remarks)

    def remarking(self, *remarks: Remark) -> "Guess":
        """Returns the guess with further remarks."""
        return replace(self, remarks=(*self.remarks, *remarks))

    def of_type(self, kind: str) -> "Guess":
        """Returns the guess with another type, and the same marks, formats and remarks."""
        return replace(self, column=typed(self.column, kind))


def typed(column: Column, kind: str, **more: object) -> Column:
    """Returns the column with a type, and with any more keys changed."""
    return column.changed(type=kind, **more)


def as_text(column: Column) -> Column:
    """Returns the column as strings, with none of the settings of numbers and times."""
    unset = dict.fromkeys(["format", "first_year", "decimal", "thousands", "unit"])
    return typed(column, "string", other_formats=(), **unset)


def tolerable(faults: int, total: int) -> bool:
    """Whether so few cells fail to parse that a column can still be of the type.

    A row of units under the header is one source of such cells.
    """
    return faults <= max(2, total // 20) and 2 * faults < total
