"""Joins many pieces of a few bytes into records.

Copying a fixed number of bytes is several times faster than copying each piece's exact size. So a
short piece is copied with its padding, which the next piece then overwrites.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.columns import arrays


class Padded:
    """A piece for each record: the first `sizes` bytes of each row of a matrix.

    Without `sizes` the rows have no padding, and a single row may stand for all records.
    """

    def __init__(self, matrix: NDArray[np.uint8], sizes: NDArray[np.uint8] | None = None) -> None:
        self.matrix, self.has_padding = matrix, sizes is not None
        self.sizes: Any = matrix.shape[1] if sizes is None else sizes


def concatenated(pieces: Sequence[Padded], rows: int) -> pa.BinaryArray:
    """Returns each record's pieces, end to end.

    A piece with padding must be followed by an unpadded piece at least as long as that padding.
    """
    pieces = list(_with_neighbours_joined(pieces, rows))
    sizes, starts = np.zeros(rows, np.int64), []
    for piece in pieces:
        starts.append(sizes)
        sizes = sizes + piece.sizes
    offsets = arrays.bounds_of(sizes)
    data = np.empty(offsets[-1] + pieces[-1].matrix.shape[1], np.uint8)
    padded_first = sorted(
        zip(pieces, starts, strict=True), key=lambda pair: not pair[0].has_padding
    )
    for piece, start in padded_first:
        _put(data, offsets[:-1] + start, piece.matrix)
    return arrays.cut(data, offsets)


def _with_neighbours_joined(pieces: Sequence[Padded], rows: int) -> Iterator[Padded]:
    """Joins each run of consecutive unpadded pieces into one piece."""
    for has_padding, group in itertools.groupby(pieces, lambda piece: piece.has_padding):
        run = list(group)
        if has_padding or len(run) == 1:
            yield from run
            continue
        first_row = np.concatenate([piece.matrix[0] for piece in run])
        matrix, start = np.tile(first_row, (rows, 1)), 0
        for piece in run:
            if len(piece.matrix) > 1:
                _as_rows(matrix[:, start : start + piece.sizes])[:] = _as_rows(piece.matrix)
            start += piece.sizes
        yield Padded(matrix)


def _as_rows(matrix: NDArray[np.uint8]) -> NDArray[np.void]:
    """Returns a view with each row as one item, which NumPy copies faster than a few bytes."""
    return matrix.view(np.dtype((np.void, matrix.shape[1])))[:, 0]


def _put(data: NDArray[np.uint8], offsets: arrays.Ints, matrix: NDArray[np.uint8]) -> None:
    """Copies each row of a matrix to its offset in `data`."""
    rows = _as_rows(matrix)
    count = len(data) - rows.itemsize + 1
    at_each_byte: NDArray[np.void] = np.ndarray(count, rows.dtype, data, strides=1)
    at_each_byte[offsets] = rows
