"""The result of parsing one column."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from transforms.columns.arrays import Ints, Mask


@dataclass(frozen=True)
class Parsed:
    """Exact values, with no nulls: a missing or faulty cell has its type's missing value.

    Attributes:
        faults: For each description of a fault, a mask of the cells that have the fault.
        is_unreadable: Whether the file has the column in a type that cannot be converted.
        zones: The offsets or zones that the times state, with "" for a time that states none.
        nanoseconds: The nanoseconds past each time's microsecond, or None if no time has any. They
            affect only a row's identity and its order in a record.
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

    @property
    def has_faults(self) -> bool:
        """Whether any cell has a fault."""
        return any(rows.any() for rows in self.faults.values())
