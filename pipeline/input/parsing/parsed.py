"""The result of parsing one column."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from transforms.columns.arrays import Ints, Mask


@dataclass(frozen=True)
class Parsed:
    """Exact values, with no nulls: a missing or faulty cell has its type's missing value.

    Attributes:
        faults: For each thing that can be wrong with a cell, which cells it is wrong with.
        is_unreadable: Whether the file has the column in a type that cannot be converted.
        zones: The offsets or zones that its times state, with "" for a time that states none.
        nanoseconds: How far past its microsecond each time is, if any is. Only a row's identity
            and its order in a record depend on that.
    """

    values: pa.Array
    faults: dict[str, Mask] = field(default_factory=dict)
    is_unreadable: bool = False
    zones: frozenset[str] = frozenset()
    nanoseconds: Ints | None = None

    @property
    def faulty(self) -> Mask:
        """Which cells have any fault."""
        return np.logical_or.reduce([np.zeros(len(self.values), bool), *self.faults.values()])
