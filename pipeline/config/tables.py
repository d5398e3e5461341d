"""A table beside the input, which a join or a history reads."""

from typing import Annotated, Any, Self

import pydantic

from pipeline.config.input import Input
from transforms.columns.spelling import Column
from transforms.options import as_list

_ONLY_FOR_INPUT = ("limit", "max_rejected")


def as_pairs(names: Any) -> Any:
    """Expands a name, or a list of names, to pairs: `id` becomes `{id: id}`."""
    names = as_list(names)
    return {name: name for name in map(str, names)} if isinstance(names, list | tuple) else names


Pairs = Annotated[dict[str, str], pydantic.BeforeValidator(as_pairs)]
"""Columns of the input, each with its counterpart in the side table."""


class Table(Input):
    """A side table. It takes `files` and the other keys of `input`, but for its two limits.

    Attributes:
        columns: The types and spellings of the side table's columns. By default they are inferred.
    """

    columns: dict[str, Column] = pydantic.Field({})

    @pydantic.model_validator(mode="after")
    def _check_table(self) -> Self:
        if not self.files or self.is_split:
            raise ValueError("`files` must name the side table, as a path or a list of them")
        for name in filter(self.model_fields_set.__contains__, _ONLY_FOR_INPUT):
            raise ValueError(f"`{name}` does not apply to a side table, all of which must be read")
        return self

    @property
    def name(self) -> str:
        """The side table's file name, by which messages call it."""
        return self.patterns[0][2].rpartition("/")[2]

    @property
    def spellings(self) -> dict[str, Column]:
        """How to parse each column."""
        return {name: column.under(self) for name, column in self.columns.items()}
