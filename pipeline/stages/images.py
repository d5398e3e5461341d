"""Replaces the paths in image columns with the files' bytes, and rejects what does not decode."""

import dataclasses
import posixpath
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.io.filesystem import BeamIOError

from pipeline import arrays, storage
from pipeline.config import loading
from pipeline.config.input import Column
from pipeline.parsing import strings
from pipeline.readers.base import MAX_RECORD_BYTES, REJECTS, Cells
from pipeline.stages.context import Context
from pipeline.stages.exchange import Spread
from transforms.lazy import tf
from transforms.ops.image import decode

_ROWS = 256
"""A megabyte of paths stands for gigabytes of files, so the rows are spread again first."""


class _Unusable(Exception):
    """A reason to reject a row."""


class LoadImages(beam.PTransform):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        spellings = self._context.plan.spellings
        if not (columns := {name: one for name, one in spellings.items() if one.type == "image"}):
            return cells
        size = self._context.sizes.block_bytes
        return cells | beam.FlatMap(pieces) | Spread() | beam.FlatMap(load, columns, size)


def pieces(cells: Cells) -> Iterator[tuple[tuple[int, int], Cells]]:
    for start in range(0, max(len(cells.lines), 1), _ROWS):
        piece = cells.take(np.arange(start, min(start + _ROWS, len(cells.lines))))
        rejects = REJECTS.empty_table() if start else cells.rejects
        key = cells.source.number, int(piece.lines[:1].sum())
        yield key, dataclasses.replace(piece, rejects=rejects)


def load(cells: Cells, columns: dict[str, Column], size: int) -> Iterator[Cells]:
    """Yields cells whenever they hold `size` bytes of images."""
    folder = posixpath.dirname(cells.source.path)
    given = {name: _references(cells.table[name], one, folder) for name, one in columns.items()}
    rows: dict[int, dict[str, bytes]] = {}
    rejects, held = cells.rejects.to_pylist(), 0
    for row, line in enumerate(cells.lines.tolist()):
        images = {}
        try:
            for name in columns:
                images[name] = _content(reference := given[name][row])
        except _Unusable as reason:
            text = reference if isinstance(reference, str) else ""
            rejects.append({"line": line, "column": name, "reason": str(reason), "text": text})
            continue
        rows[row] = images
        if (held := held + sum(map(len, images.values()))) >= size:
            yield _with_images(cells, columns, rows, rejects)
            rows, rejects, held = {}, [], 0
    yield _with_images(cells, columns, rows, rejects)


def _references(cells: pa.ChunkedArray, column: Column, folder: str) -> list[Any]:
    """Returns each cell's path, or its bytes if the format holds the image itself."""
    if cells.type in (pa.binary(), pa.large_binary()):
        return cells.to_pylist()
    names = strings.trimmed(arrays.flat(cells)).to_pylist()
    return [name and loading.absolute(column.path_of(name), folder) for name in names]


def _content(reference: str | bytes | None) -> bytes:
    if not reference:
        return b""
    try:
        data = (
            reference
            if isinstance(reference, bytes)
            else storage.read(reference, 0, MAX_RECORD_BYTES + 1)
        )
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, BeamIOError, ValueError):
        raise _Unusable("names no file. See the column's `path`") from None
    if len(data) > MAX_RECORD_BYTES:
        raise _Unusable(f"is an image over the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    try:
        decode(data)
    except tf.errors.OpError:
        raise _Unusable("is an image that does not decode") from None
    return data


def _with_images(
    cells: Cells,
    columns: dict[str, Column],
    rows: dict[int, dict[str, bytes]],
    rejects: list[dict[str, Any]],
) -> Cells:
    cells = cells.take(np.array(list(rows), np.int64))
    table = cells.table.drop_columns(list(columns))
    images = {name: pa.array([row[name] for row in rows.values()], pa.binary()) for name in columns}
    table = pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **images})
    return dataclasses.replace(cells, table=table, rejects=pa.Table.from_pylist(rejects, REJECTS))
