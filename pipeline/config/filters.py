"""The config's `filters`."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import pydantic

from pipeline.config.expressions import Sql
from pipeline.config.uses import Role, Use, uses_of
from transforms.columns.spelling import Spellings
from transforms.options import Options


class Filter(Options):
    """Conditions on one column. A missing value meets them all, but for `required` and the lengths.

    Attributes:
        column: The column to test.
        min: The lowest value that passes, spelt as the column's cells are. A date may be ISO 8601.
        max: The highest value that passes.
        one_of: The values that pass.
        none_of: The values that fail.
        required: Whether a missing value fails.
        min_length: The length of the shortest text that passes.
        max_length: The length of the longest text that passes.
        max_ratio: How many times longer or shorter than the column `to` a text may be.
        to: The column that `max_ratio` compares it with.
        unit: What those lengths count.
    """

    column: str
    min: int | float | str | None = None
    max: int | float | str | None = None
    one_of: Spellings | None = None
    none_of: Spellings | None = None
    required: bool = False
    min_length: pydantic.NonNegativeInt | None = None
    max_length: pydantic.NonNegativeInt | None = None
    max_ratio: float | None = pydantic.Field(None, ge=1)
    to: str | None = None
    unit: Literal["words", "chars"] = "words"

    @property
    def columns(self) -> list[str]:
        """The columns that the filter reads."""
        return [self.column, self.to] if self.to else [self.column]

    def uses(self) -> Iterator[Use]:
        """Yields the columns that the filter reads."""
        role = Role.FILTERED | Role.MEASURED if self.measures_text else Role.FILTERED
        yield from uses_of(self.columns, role, "filters")
        if (self.min, self.max) != (None, None):
            yield Use(self.column, Role.BOUNDED, "filters")
        if self.one_of or self.none_of:
            yield Use(self.column, Role.LISTED, "filters")

    @property
    def operands(self) -> list[object]:
        """The values with which the filter compares its column."""
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        return [*bounds, *(self.one_of or ()), *(self.none_of or ())]

    @property
    def measures_text(self) -> bool:
        """Whether the filter has a condition on lengths."""
        return (self.min_length, self.max_length, self.max_ratio) != (None, None, None)

    @pydantic.model_validator(mode="after")
    def _check_conditions(self) -> Self:
        if bool(self.max_ratio) != bool(self.to):
            raise ValueError("`max_ratio` and `to` go together")
        if len(self.model_dump(exclude_defaults=True)) == 1:
            raise ValueError("a filter needs a condition, such as `min`, `one_of` or `required`")
        return self


class Where(Options):
    """A condition in SQL.

    Attributes:
        where: A row is kept if this is true, and not if it is false or NULL.
    """

    where: Sql


def _parse_filter(value: Any) -> Filter | Where:
    if isinstance(value, str):
        raise ValueError(f"write a condition as {{where: {value!r}}}")
    is_condition = isinstance(value, Where) or (isinstance(value, dict) and "where" in value)
    return Where.model_validate(value) if is_condition else Filter.model_validate(value)


AnyFilter = Annotated[Filter | Where, pydantic.BeforeValidator(_parse_filter)]
