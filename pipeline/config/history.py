"""The key `history`: columns that are made of earlier rows."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Self

import pydantic

from pipeline.config.aggregates import AGGREGATES
from pipeline.config.uses import Role, Use, uses_of
from transforms.options import Names, Options, one_of

MAX_LIST_ITEMS = 1000
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_DURATION = re.compile(r"([1-9]\d{0,5}) ?([smhdw])")


class History(Options):
    """A list or an aggregate of the strictly earlier rows that have the same `by`.

    Attributes:
        of: The column whose earlier values are wanted. `count` and `time_since` need none.
        by: The column, or the columns, that the rows share.
        order_by: The timestamp or the number that says which rows are earlier.
        aggregate: What to compute of them. Without it the result is a list, oldest first.
        last: How many of the latest such rows count. A list needs this, and may have 1,000 items.
        within: How far back they may be, that moment included: `90s`, `15m`, `12h`, `30d` or `2w`,
            or a number if `order_by` is one.
        wide: As under `columns`, for the raw tensor that a request has for it.
    """

    of: str | None = None
    by: Names = pydantic.Field(min_length=1)
    order_by: str
    aggregate: Annotated[str, one_of(AGGREGATES)] | None = None
    last: int | None = pydantic.Field(None, ge=1, lt=2**31)
    within: float | str | None = None
    wide: bool | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not self.of and (not self.aggregate or AGGREGATES[self.aggregate].needs_numbers):
            raise ValueError("`of` must name the column whose earlier values are wanted")
        if not self.aggregate and not (self.last and self.last <= MAX_LIST_ITEMS):
            raise ValueError(
                f"give an `aggregate`, or the length of a list as `last`, up to {MAX_LIST_ITEMS:,}"
            )
        if isinstance(self.within, str) and not _DURATION.fullmatch(self.within):
            raise ValueError("`within` is a duration such as 90s, 15m, 12h, 30d or 2w")
        if isinstance(self.within, float) and not 0 < self.within < 2**62:
            raise ValueError("`within` must be more than 0, and less than 2^62")
        return self

    def uses(self, name: str) -> Iterator[Use]:
        """Yields the columns that this history reads, given its name in the config."""
        yield from uses_of(self.by, Role.KEY, f"history.{name}")
        yield Use(self.order_by, Role.TIME, f"history.{name}")
        yield from uses_of([self.of], Role.REMEMBERED, f"history.{name}")

    @property
    def seconds(self) -> int | None:
        """`within` in seconds, or None if `within` is not a duration."""
        match = _DURATION.fullmatch(self.within) if isinstance(self.within, str) else None
        return int(match[1]) * _SECONDS_IN[match[2]] if match else None

    @property
    def grows(self) -> bool:
        """Whether it adds up all earlier rows, and so gets larger from day to day."""
        return self.aggregate in ("count", "sum") and not (self.last or self.within)

    @property
    def list_items(self) -> int:
        """The most items that this history's list adds to a row. An aggregate adds none."""
        return 0 if self.aggregate else self.last or 0


def history_split(
    split: dict[str, Any], histories: Any, *, files_are_split: bool
) -> dict[str, Any]:
    """Returns the config's `split`, which defaults to a split by the first history's time."""
    first = next(iter(histories.values()), None) if isinstance(histories, dict) else None
    time = first.get("order_by") if isinstance(first, dict) else None
    is_chosen = split.keys() & {"method", "key", "folds"}
    if not time or is_chosen or (files_are_split and not split.keys() & {"ratios", "cuts"}):
        return split
    return {"method": "time", "column": time, **split}
