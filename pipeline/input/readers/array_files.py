"""Opens the arrays of `.npy`, `.npz`, idx and HDF5 files. Nothing is ever unpickled."""

import contextlib
import math
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from pipeline.config.input import IDX_NAME
from pipeline.errors import DataError
from pipeline.input.sources import Source

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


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


class Idx(Npy):
    """An array in MNIST's format. If its file is compressed, its slices must be read in order."""

    def __init__(self, file: Any) -> None:
        magic = file.read(4)
        if len(magic) < 4 or any(magic[:2]) or magic[2] not in _IDX_TYPES:
            raise ValueError("it does not start as an idx file does")
        self.shape = tuple(np.frombuffer(file.read(4 * magic[3]), ">u4", magic[3]).tolist())
        self.dtype, self._by_column, self.is_zipped = np.dtype(_IDX_TYPES[magic[2]]), False, False
        self._file, self._start = file, 4 + 4 * magic[3]

    def _items(self, first: int, count: int) -> np.ndarray:
        if self._file.seekable():
            return super()._items(first, count)
        return np.frombuffer(self._file.read(count * self.dtype.itemsize), self.dtype, count)


@contextlib.contextmanager
def opened(source: Source) -> Iterator[dict[str, Any]]:
    """Yields a file's arrays by name. The array of an `.npy` file is named after its column."""
    is_idx, name = bool(IDX_NAME.search(source.path)), source.column or "values"
    if source.compression and not is_idx:
        raise DataError(f"{source.path} must be decompressed first: arrays are read by seeking.")
    with source.open() as file:
        try:
            with (
                contextlib.nullcontext({name: Idx(file)})
                if is_idx
                else _arrays(file, name) as arrays
            ):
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
