"""NumPy, HDF5 and idx arrays. Each is a column, with a row for each index of its first axis."""

import contextlib
import math
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.config.input import IDX_NAME
from pipeline.errors import ConfigError, DataError
from pipeline.input.readers import array_files
from pipeline.input.readers.base import Block, Cells, Layout, Reader
from pipeline.input.sources import Source, aligned
from pipeline.input.split_names import SPLITS_BY_WORD, words_in
from pipeline.runtime.scratch import Blob, carried
from transforms.columns import arrays
from transforms.columns.spelling import MAX_CELL_ITEMS


@dataclass(frozen=True)
class Arrays(Reader):
    """A block is a range of rows. Zipped arrays cannot seek, so they are copied in one pass."""

    suffixes = (".npy", ".npz", ".h5", ".hdf5")
    typed = is_exact = True

    def recognises(self, files: Sequence[Source]) -> bool:
        return any(IDX_NAME.search(file.path) for file in files)

    def layout(self, files: Sequence[Source]) -> Layout:
        """Pairs MNIST's files by their names, as `t10k-images-…` and `t10k-labels-…`."""
        by_split: dict[str, dict[str, tuple[str, ...]]] = {}
        plain_files = {file.plain_path: file for file in files if IDX_NAME.search(file.path)}
        for file in plain_files.values():
            words = words_in(posixpath.basename(file.path).replace("t10k", "test"))
            split = next(
                (SPLITS_BY_WORD[word] for word in words if word in SPLITS_BY_WORD), "train"
            )
            column = next((word[:-1] for word in words if word in ("images", "labels")), "values")
            columns = by_split.setdefault(split, {})
            columns[column] = (*columns.get(column, ()), file.path)
        if isinstance(self.options.files, dict) or not by_split:
            return Layout(self.options)
        [only, *others] = by_split.values()
        return Layout(
            self.options.changed(
                files=dict(sorted(by_split.items(), reverse=True)) if others else only
            )
        )

    def arrange(self, files: Sequence[Source]) -> list[Source]:
        return aligned(files) if files[0].column else list(files)

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        with self._opened(source) as chosen:
            is_zipped = any(file.is_packed for file in source.files) or any(
                isinstance(array, array_files.Npy) and array.is_zipped for array in chosen.values()
            )
            row_bytes = sum(8 * math.prod(array.shape[1:]) for array in chosen.values())
            step = max(size // max(row_bytes, 1), 1)
            row_count = min((array.shape[0] for array in chosen.values()), default=0)
            for start in range(0, row_count, step):
                rows = slice(start, start + step)
                if is_zipped:
                    yield Block(source, start + 1, put(carried(_table(chosen, rows)).read()))
                else:
                    yield Block(source, start + 1, detail=rows)

    def read(self, block: Block) -> Iterator[Cells]:
        if block.detail:
            with self._opened(block.source) as chosen:
                table = _table(chosen, block.detail)
        else:
            table = block.blob.table()
        yield Cells(block.source, table, block.first_line + np.arange(len(table)))

    @contextlib.contextmanager
    def _opened(self, source: Source) -> Iterator[dict[str, Any]]:
        with contextlib.ExitStack() as stack:
            available: dict[str, Any] = {}
            for file in source.files:
                available |= stack.enter_context(array_files.opened(file))
            yield self._chosen(source, available)

    def _chosen(self, source: Source, available: dict[str, Any]) -> dict[str, Any]:
        names = list(available)
        choice = self.columns or self.options.names
        places = Reader(self.options, choice, self.optional).match(source, names)
        chosen = {name: available[names[place]] for name, place in places.items()}
        for name, array in chosen.items():
            _check_storable(f"The array {name!r} of {source.path}", array)
        if len({array.shape[0] for array in chosen.values()}) > 1:
            row_counts = ", ".join(
                f"{name!r} has {array.shape[0]:,}" for name, array in chosen.items()
            )
            raise DataError(
                f"The arrays of {source.path} must have the same number of rows, but"
                f" {row_counts[:500]}. Choose some with `input.names`."
            )
        return chosen


def _check_storable(subject: str, array: Any) -> None:
    dtype = array.dtype
    if dtype.metadata and "vlen" in dtype.metadata:  # HDF5's strings and lists of any length.
        dtype = np.dtype(dtype.metadata["vlen"])
    if dtype.kind not in "biufSUM" or (dtype.kind == "f" and dtype.itemsize > 8):
        raise ConfigError(
            f"{subject} holds {dtype}, which cannot be stored. Save it as numbers or text, or leave"
            " it out of `input.names`."
        )
    if not 0 < math.prod(array.shape[1:]) <= MAX_CELL_ITEMS:
        raise ConfigError(
            f"{subject} has the shape {array.shape}. A row holds 1 to {MAX_CELL_ITEMS:,} values."
        )


def _table(chosen: dict[str, Any], rows: slice) -> pa.Table:
    return pa.table({name: _column(array[rows]) for name, array in chosen.items()})


def _column(rows: np.ndarray) -> pa.Array:
    flat = rows.reshape(-1)
    if flat.dtype == object and isinstance(flat[0], np.ndarray):
        return arrays.listed(
            _column(np.concatenate(flat)), arrays.bounds_of(np.vectorize(len)(flat))
        )
    if flat.dtype.kind == "S":
        flat = flat.astype(object)
    native = np.float32 if flat.dtype == np.float16 else flat.dtype.newbyteorder("=")
    values = arrays.flat(pa.array(flat.astype(native, copy=False)))
    for size in rows.shape[:0:-1]:
        values = pa.FixedSizeListArray.from_arrays(values, size)
    return values
