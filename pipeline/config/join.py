"""The key `join`: the side tables whose columns are added to each row."""

from collections.abc import Iterator
from typing import Literal, Self

import pydantic

from pipeline.config.durations import PositiveSpan
from pipeline.config.tables import Pairs, Table
from pipeline.config.uses import Role, Use, uses_of


class Join(Table):
    """One side table. It also takes `files` and the other keys of `input`, but for its two limits.

    Attributes:
        key: The column that both tables share, a list of them, or `{ours: theirs}` if their names
            differ.
        as_of: A time, in the same form as `key`. A row then takes the side table's latest row that
            is not later.
        within: How much older than the row its match under `as_of` may be, as for a `history`.
        prefix: Is put before the names of the added columns, to tell them from the input's.
        unmatched: What becomes of a row that finds no match. The report counts such rows.
        serving: With `lookup` the served model holds the table, and with `given` its caller sends
            the columns. By default a table of up to 64 MiB is looked up, unless its key is a date
            or is unique to the input's row.
    """

    key: Pairs = pydantic.Field(min_length=1)
    as_of: Pairs | None = pydantic.Field(None, min_length=1, max_length=1)
    within: PositiveSpan | None = None
    prefix: str = ""
    unmatched: Literal["missing", "reject"] = "missing"
    serving: Literal["lookup", "given"] | None = None

    @pydantic.model_validator(mode="after")
    def _check_join(self) -> Self:
        if self.within and not self.as_of:
            raise ValueError("`within` limits the age of a match, and so needs `as_of`")
        if self.as_of and self.serving == "lookup":
            raise ValueError(
                "`as_of` needs `serving: given`, since a model cannot know the rows that are added"
                " after it is built"
            )
        return self

    @property
    def pairs(self) -> dict[str, str]:
        """The pairs of columns that are compared, from `key` and `as_of`."""
        return self.key | (self.as_of or {})

    def uses(self) -> Iterator[Use]:
        """Yields the input's columns by which rows are matched."""
        yield from uses_of(self.key, Role.KEY, f"join ({self.name})")
        yield from uses_of(self.as_of, Role.TIME, f"join ({self.name})")

    def added_name(self, name: str) -> str | None:
        """Returns the name under which a side table's column is added, or None if it is not."""
        is_same_time = (self.as_of or {}).get(self.prefix + name) == name
        return None if name in self.key.values() or is_same_time else self.prefix + name

    @property
    def added(self) -> dict[str, str]:
        """Maps the name of each added column to its name in the side table."""
        return {added: name for name in self.columns if (added := self.added_name(name))}
