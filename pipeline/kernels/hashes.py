"""The loops of row hashes: SplitMix64, its sums, and the search for cells that spell numbers."""

import numpy as np
from numpy.typing import NDArray

from pipeline.kernels.compiling import helper, kernel

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]


@helper
def _mixed(value: np.uint64) -> np.uint64:
    value += np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@kernel
def mix(values: Hashes) -> None:
    """Applies SplitMix64's step to each value."""
    for position in range(len(values)):
        values[position] = _mixed(values[position])


@kernel
def add_terms(
    totals: Hashes, cells: Hashes, rows: NDArray[np.int32] | None, salt: np.uint64, zero: np.uint64
) -> None:
    """Adds to each row's total the salted and mixed hash of its cell.

    Args:
        rows: The position of each row's hash among `cells`, unless that is the row's own.
        zero: The hash that adds nothing.
    """
    zero_term = _mixed(zero ^ salt)
    for row in range(len(totals)):
        cell = cells[row] if rows is None else cells[np.uint64(rows[row])]
        totals[row] += _mixed(cell ^ salt) - zero_term


@kernel
def find_numerals(
    data: NDArray[np.uint8], offsets: NDArray[np.int32], is_allowed: Mask, found: Mask
) -> None:
    """Marks the strings that have only allowed bytes, and between those at most one `e` or `E`."""
    for row in range(len(found)):
        start, stop = offsets[row] - offsets[0], offsets[row + 1] - offsets[0]
        exponents, found[row] = 0, True
        for position in range(start, stop):
            byte = data[np.uint64(position)]
            if not is_allowed[byte]:
                exponents += 1
                if byte | 0x20 != ord("e") or exponents > 1 or position in (start, stop - 1):
                    found[row] = False
                    break
