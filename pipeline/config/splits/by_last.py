"""The method `last`."""

from typing import Self

import numpy as np
import pydantic

from pipeline.config.splits.base import Split, check_names
from transforms.columns.arrays import Ints


class LastSplit(Split):
    """Holds out each key's latest rows, unless that would leave it none in train.

    Attributes:
        last: For `last`, how many rows of each key go to each split, in the order of time.
    """

    takes = ("key", "column")
    needs_column = divides_keys = True

    last: dict[str, pydantic.PositiveInt] = pydantic.Field({"eval": 1, "test": 1}, min_length=1)

    @pydantic.model_validator(mode="after")
    def _check_last(self) -> Self:
        check_names(self.names)
        if not self.key:
            raise ValueError(f"the method {self.method} needs a `key`, such as the user's id")
        if self.train in self.last:
            raise ValueError(f"`last` cannot name {self.train!r}, which gets all other rows")
        return self

    @property
    def names(self) -> list[str]:
        return [self.train, *self.last]

    def splits_within_keys(self, rows_before: Ints, rows_of_key: Ints) -> Ints:
        held_out = sum(self.last.values())
        starts = np.cumsum([0, *self.last.values()])[:-1]
        splits = np.searchsorted(starts, rows_before - (rows_of_key - held_out), side="right")
        return np.where(rows_of_key > held_out, splits, 0)
