"""Moves values between layouts: rows and columns, and the indices of dictionaries."""

import numpy as np
from numpy.typing import NDArray

from transforms.kernels.compiling import kernel

Indices = NDArray[np.int32]


@kernel
def take_as_columns(by_row: np.ndarray, rows: NDArray[np.int64], by_column: np.ndarray) -> None:
    """Sets `by_column` to the transpose of some rows of a matrix."""
    for position in range(len(rows)):
        row = np.uint64(rows[position])
        for column in range(by_row.shape[1]):
            by_column[column, position] = by_row[row, column]


@kernel
def renumber(indices: Indices, numbers: Indices, used: Indices, new_indices: Indices) -> int:
    """Numbers the entries of a dictionary that some indices use, by their first use.

    Args:
        numbers: Zeros, one for each entry. A used entry's becomes its new index plus one.
        used: Gets the used entries' old indices, whose count is returned. It needs one to spare.
    """
    count = 0
    for position in range(len(indices)):
        index = np.uint64(indices[position])
        is_new, used[np.uint64(count)] = numbers[index] == 0, index
        count += is_new
        numbers[index] = number = numbers[index] + is_new * count
        new_indices[position] = number - 1
    return count


@kernel
def take(values: np.ndarray, indices: Indices, out: np.ndarray) -> None:
    """As NumPy's `take`, without first widening the indices."""
    for position in range(len(indices)):
        out[position] = values[np.uint64(indices[position])]


@kernel
def take_ranges(
    values: np.ndarray, starts: NDArray[np.int64], bounds: NDArray[np.int64], out: np.ndarray
) -> None:
    """Fills `out` between each two bounds with the values from one start on."""
    for row in range(len(starts)):
        for offset in range(bounds[row + 1] - bounds[row]):
            out[np.uint64(bounds[row] + offset)] = values[np.uint64(starts[row] + offset)]


@kernel
def count(indices: Indices, repeats: NDArray[np.int64] | None, counts: NDArray[np.int64]) -> None:
    """As NumPy's `bincount`, without first widening the indices, and with whole weights."""
    for position in range(len(indices)):
        counts[np.uint64(indices[position])] += 1 if repeats is None else repeats[position]
