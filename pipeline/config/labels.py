"""The config's `label`."""

from typing import Annotated, Any, Self

import pydantic

from transforms.columns.spelling import Spellings
from transforms.options import Options

MAX_LABELS = 1000


class Label(Options):
    """What to predict. `label: y` is short for `label: {column: y}`.

    Attributes:
        column: The column that holds it.
        classes: The classes, in the order of their ids. A row of another class is rejected.
        ordered: Whether a list of classes stays a list of ids. Otherwise it becomes a multi-hot
            vector.
    """

    column: str
    classes: Spellings | None = pydantic.Field(None, min_length=1)
    ordered: bool = False

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"column": data} if isinstance(data, str | int) else data

    @pydantic.model_validator(mode="after")
    def _check_classes(self) -> Self:
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise ValueError("`classes` lists a class twice")
        return self


def _parse_labels(value: Any) -> Label | tuple[Label, ...]:
    if not isinstance(value, list | tuple):
        return Label.model_validate(value)
    if not 1 <= len(value) <= MAX_LABELS:
        raise ValueError(f"list from 1 to {MAX_LABELS:,} labels")
    labels = tuple(map(Label.model_validate, value))
    if len({label.column for label in labels}) < len(labels):
        raise ValueError("a column is listed twice")
    return labels


Labels = Annotated[Label | tuple[Label, ...], pydantic.BeforeValidator(_parse_labels)]
