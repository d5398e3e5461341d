"""The result of parsing one column."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from transforms.arrays import Mask


@dataclass(frozen=True)
class Parsed:
    """Raw values, with no nulls: a missing or faulty cell has its type's missing value.

    Attributes:
        faults: For each thing that can be wrong with a cell, which cells it is wrong with.
        warnings: Sentences that lack only the column as their subject.
    """

    values: pa.Array
    faults: dict[str, Mask] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    @property
    def faulty(self) -> Mask:
        """Which cells have any fault."""
        return np.logical_or.reduce([np.zeros(len(self.values), bool), *self.faults.values()])
