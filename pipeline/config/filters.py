"""The config's `filters`."""

from typing import Annotated, Any, Literal, Self

import pydantic

from pipeline.config.expressions import Sql
from pipeline.config.input import Spellings
from transforms.options import Options


class Filter(Options):
    """Conditions that a row must meet. A missing value meets all but `required` and lengths."""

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
        """The columns that it reads."""
        return [self.column, self.to] if self.to else [self.column]

    @property
    def operands(self) -> list[object]:
        """The values with which it compares its column."""
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        return [*bounds, *(self.one_of or ()), *(self.none_of or ())]

    @property
    def measures_text(self) -> bool:
        """Whether it has a condition on lengths."""
        return (self.min_length, self.max_length, self.max_ratio) != (None, None, None)

    @pydantic.model_validator(mode="after")
    def _check_conditions(self) -> Self:
        if bool(self.max_ratio) != bool(self.to):
            raise ValueError("`max_ratio` and `to` go together")
        if len(self.model_dump(exclude_defaults=True)) == 1:
            raise ValueError("a filter needs a condition, such as `min`, `one_of` or `required`")
        return self


class Where(Options):
    """A condition in SQL. A row is kept only if it is true, and not if it is NULL."""

    where: Sql


def _parse_filter(value: Any) -> Filter | Where:
    is_condition = isinstance(value, Where) or (isinstance(value, dict) and "where" in value)
    return Where.model_validate(value) if is_condition else Filter.model_validate(value)


AnyFilter = Annotated[Filter | Where, pydantic.BeforeValidator(_parse_filter)]
