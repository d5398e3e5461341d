"""Opens the arrays of `.npy`, `.npz` and HDF5 files, to be read by slices and never unpickled."""

import contextlib
import math
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from pipeline.errors import DataError
from pipeline.input.sources import Source


class Npy:
    """An array in an `.npy` file, whose rows are read by slices from any file that can seek.

    NumPy's own memory mapping works only for local, uncompressed files.
    """

    def __init__(self, file: Any) -> None:
        version = npy.read_magic(file)
        header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        self.shape, self._by_column, self.dtype = header(file)
        self._file, self._start = file, file.tell()
        self.is_zipped = isinstance(file, zipfile.ZipExtFile)

    def __getitem__(self, rows: slice) -> np.ndarray:
        total, *row_shape = self.shape
        start, stop, _ = rows.indices(total)
        if not self._by_column:
            width = math.prod(row_shape)
            return self._items(start * width, (stop - start) * width).reshape(
                stop - start, *row_shape
            )
        columns = [
            self._items(column * total + start, stop - start)
            for column in range(math.prod(row_shape))
        ]
        return np.reshape(columns, [*row_shape[::-1], stop - start]).T

    def _items(self, first: int, count: int) -> np.ndarray:
        self._file.seek(self._start + first * self.dtype.itemsize)
        return np.frombuffer(self._file.read(count * self.dtype.itemsize), self.dtype, count)


@contextlib.contextmanager
def opened(source: Source) -> Iterator[dict[str, Any]]:
    """Yields a file's arrays by name. The array of an `.npy` file is named after its column."""
    if source.compression:
        raise DataError(f"{source.path} must be decompressed first: arrays are read by seeking.")
    with source.open() as file:
        try:
            with _arrays(file, source.column or "values") as arrays:
                yield {name: array for name, array in arrays.items() if array.shape}
        except (ValueError, zipfile.BadZipFile, EOFError) as error:
            raise DataError(f"{source.path} is damaged, or holds no arrays: {error}.") from None


@contextlib.contextmanager
def _arrays(file: BinaryIO, name: str) -> Iterator[dict[str, Any]]:
    magic = file.read(len(npy.MAGIC_PREFIX))
    file.seek(0)
    if magic == npy.MAGIC_PREFIX:
        yield {name: Npy(file)}
    elif magic.startswith(b"PK"):
        with zipfile.ZipFile(file) as archive:
            yield {
                member.removesuffix(".npy"): Npy(archive.open(member))
                for member in archive.namelist()
            }
    else:
        import h5py

        with h5py.File(file, "r") as tree:
            paths: list[str] = []
            tree.visit(paths.append)
            yield {
                path.replace("/", "."): tree[path]
                for path in paths
                if isinstance(tree[path], h5py.Dataset)
            }
