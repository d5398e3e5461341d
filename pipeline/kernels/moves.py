"""Moves values between layouts: rows and columns, and the indices of dictionaries."""

import numpy as np
from numpy.typing import NDArray

from pipeline.kernels.compiling import kernel

Indices = NDArray[np.int32]


@kernel
def take_as_columns(by_row: np.ndarray, rows: NDArray[np.int64], by_column: np.ndarray) -> None:
    """Sets `by_column` to the transpose of some rows of a matrix."""
    for position in range(len(rows)):
        row = np.uint64(rows[position])
        for column in range(by_row.shape[1]):
            by_column[column, position] = by_row[row, column]


@kernel
def renumber(indices: Indices, new_indices: Indices, used: Indices) -> int:
    """Numbers the entries of a dictionary that some indices use, in their order.

    Args:
        new_indices: Zeros, one for each entry. Those of the used entries are set.
        used: Gets the used entries' old indices. Their count is returned.
    """
    for index in indices:
        new_indices[np.uint64(index)] = 1
    count = 0
    for index in range(len(new_indices)):
        is_used = new_indices[index]
        new_indices[index], used[count] = count, index
        count += is_used
    return count


@kernel
def take(values: Indices, indices: Indices, out: np.ndarray) -> None:
    """As NumPy's `take`, into a narrower type, and without first widening the indices."""
    for position in range(len(indices)):
        out[position] = values[np.uint64(indices[position])]
