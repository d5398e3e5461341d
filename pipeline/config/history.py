"""The key `history`: columns that are made of earlier rows."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

import pydantic

from pipeline.config.aggregates import AGGREGATES
from pipeline.config.durations import PositiveSpan, Span
from pipeline.config.tables import Table, as_pairs
from pipeline.config.uses import Role, Use, uses_of
from transforms.options import Names, Options, one_of

MAX_LIST_ITEMS = 1000


def _as_table(given: Any) -> Any:
    return {"files": given} if isinstance(given, str | list | tuple) else given


class History(Options):
    """A list or an aggregate of the strictly earlier rows that have the same `by`.

    Attributes:
        from: A side table whose rows are taken in place of the input's own. It is a path, or has
            the `files`, the `columns` and the keys of `input` that a `join` takes.
        of: The column whose earlier values are wanted. `count` and `time_since` need none.
        by: The column, or the columns, that the rows share. With `from` it may be `{ours: theirs}`.
        order_by: The timestamp or the number that says which rows are earlier, in the same form.
        aggregate: What to compute of them. Without it the result is a list, oldest first.
        last: How many of the latest such rows count. A list needs this, and may have 1,000 items.
        within: How far back they may be, that moment included: `90s`, `15m`, `12h`, `30d` or `2w`,
            or a number if `order_by` is one.
        delay: How long a value takes to become known, in the same form. The row then sees what a
            row of that much earlier would see, so `within` is counted back from there.
        wide: As under `columns`, for the raw tensor that a request has for it.
    """

    model_config = pydantic.ConfigDict(serialize_by_alias=True)

    table: Annotated[Table | None, pydantic.BeforeValidator(_as_table)] = pydantic.Field(
        None, alias="from"
    )
    of: str | None = None
    by: Names | dict[str, str] = pydantic.Field(min_length=1)
    order_by: str | Annotated[dict[str, str], pydantic.Field(min_length=1, max_length=1)]
    aggregate: Annotated[str, one_of(AGGREGATES)] | None = None
    last: int | None = pydantic.Field(None, ge=1, lt=2**31)
    within: PositiveSpan | None = None
    delay: Span | None = None
    wide: bool | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not self.of and (not self.aggregate or AGGREGATES[self.aggregate].needs_column):
            raise ValueError("`of` must name the column whose earlier values are wanted")
        if not self.aggregate and not (self.last and self.last <= MAX_LIST_ITEMS):
            raise ValueError(
                f"give an `aggregate`, or the length of a list as `last`, up to {MAX_LIST_ITEMS:,}"
            )
        if not self.table and (isinstance(self.by, dict) or isinstance(self.order_by, dict)):
            raise ValueError(
                "`{ours: theirs}` names the columns of two tables, and so needs `from`"
            )
        return self

    @property
    def key(self) -> dict[str, str]:
        """The input's columns of `by`, each with its name in the table of the earlier rows."""
        return dict(as_pairs(self.by))

    @property
    def time(self) -> dict[str, str]:
        """The same for the column of `order_by`."""
        return dict(as_pairs(self.order_by))

    @property
    def own_source(self) -> str | None:
        """`of`, if that is a column of the input."""
        return None if self.table else self.of

    def uses(self, name: str) -> Iterator[Use]:
        """Yields the input's columns that this history reads, given its name in the config."""
        yield from uses_of(self.key, Role.KEY, f"history.{name}")
        yield from uses_of(self.time, Role.TIME, f"history.{name}")
        yield from uses_of([self.own_source], Role.REMEMBERED, f"history.{name}")

    @property
    def grows(self) -> bool:
        """Whether it adds up all earlier rows, and so gets larger from day to day."""
        return self.aggregate in ("count", "count_distinct", "sum") and not (
            self.last or self.within
        )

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
    time = next(iter(time), None) if isinstance(time, dict) else time
    is_chosen = split.keys() & {"method", "key", "folds"}
    if not time or is_chosen or (files_are_split and not split.keys() & {"ratios", "cuts"}):
        return split
    return {"method": "time", "column": time, **split}
