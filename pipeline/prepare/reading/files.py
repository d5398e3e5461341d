"""Replaces the paths in columns of files, such as images, with the files' checked contents."""

import dataclasses
import posixpath
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline.input import images
from pipeline.input.parsing import strings
from pipeline.input.readers.base import MAX_RECORD_BYTES, REJECTS, Cells
from pipeline.input.sources import RowFiles
from pipeline.output import linked_files
from pipeline.plan.context import PrepareContext
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.runtime import checked, paths, storage
from transforms.columns import arrays
from transforms.columns.spelling import Column

_ROWS_PER_SLICE = 256
"""A megabyte of paths stands for gigabytes of files, so rows are first spread in small slices."""


class LoadFiles(beam.PTransform):
    """Loads the files that cells name. A row whose file is absent or unusable becomes a reject."""

    def __init__(self, context: PrepareContext) -> None:
        super().__init__()
        self._context = context

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        columns = file_columns(self._context.plan)
        if not columns:
            return cells
        size, unused = self._context.sizes.block_bytes, self._context.plan.use.unused
        return (
            cells
            | checked.FlatMap(pieces)
            | checked.Spread()
            | checked.FlatMap(load, columns, size, unused)
        )


def file_columns(plan: PreparePlan) -> dict[str, Column]:
    """Returns the columns whose cells name files."""
    return {name: column for name, column in plan.spellings.items() if column.column_type.is_file}


def pieces(cells: Cells) -> Iterator[Cells]:
    """Cuts a block of cells into slices of a few rows. The first slice has the block's rejects."""
    for start in range(0, max(len(cells.lines), 1), _ROWS_PER_SLICE):
        piece = cells.take(np.arange(start, min(start + _ROWS_PER_SLICE, len(cells.lines))))
        yield dataclasses.replace(piece, rejects=REJECTS.empty_table() if start else cells.rejects)


def load(
    cells: Cells, columns: dict[str, Column], size: int, unused: Collection[str] = ()
) -> Iterator[Cells]:
    """Yields the cells with their files' contents, about `size` bytes of files at a time.

    A bad file in an `unused` column does not reject its row.
    """
    folder = posixpath.dirname(cells.source.path)
    references = {
        name: _references(cells.table[name], column, folder) for name, column in columns.items()
    }
    named_paths = {
        path
        for column_paths in references.values()
        for path in column_paths
        if path and isinstance(path, str)
    }
    # If each file is a row, the listing of the input already records the files' states.
    if isinstance(cells.source, RowFiles):
        members = tuple(file for file in cells.source.members if file.path in named_paths)
        with dataclasses.replace(cells.source, members=members).unchanged():
            yield from _loaded(cells, references, size, unused)
    else:
        linked = dataclasses.replace(cells, linked_files=linked_files.states_of(named_paths))
        yield from _loaded(linked, references, size, unused)


def with_converted(values: pa.Table, plan: PreparePlan) -> tuple[pa.Table, Counter[str]]:
    """Returns raw values with their images as they are to be stored, and why some were converted.

    Rows are hashed before this, so that no version of Pillow decides their split.
    """
    reasons: Counter[str] = Counter()
    for name in set(file_columns(plan)).intersection(values.column_names):
        pairs = [images.converted(content) for content in values[name].to_pylist()]
        reasons.update(reason for _, reason in pairs if reason)
        contents = pa.array([content for content, _ in pairs], pa.binary())
        values = values.set_column(values.column_names.index(name), name, contents)
    return values, reasons


def _loaded(
    cells: Cells, references: dict[str, list[Any]], size: int, unused: Collection[str]
) -> Iterator[Cells]:
    rows: dict[int, dict[str, bytes]] = {}
    rejects, held_bytes = cells.rejects.to_pylist(), 0
    for row, line in enumerate(cells.lines.tolist()):
        contents = {}
        for name, column_references in references.items():
            try:
                contents[name] = _content(column_references[row])
            except images.Unusable as reason:
                if name in unused:
                    contents[name] = str(column_references[row]).encode()
                    continue
                text = column_references[row] if isinstance(column_references[row], str) else ""
                rejects.append({"line": line, "column": name, "reason": str(reason), "text": text})
                break
        else:
            rows[row] = contents
            held_bytes += sum(map(len, contents.values()))
        if held_bytes >= size:
            yield _with_contents(cells, references, rows, rejects)
            rows, rejects, held_bytes = {}, [], 0
            cells = dataclasses.replace(cells, linked_files={})
    yield _with_contents(cells, references, rows, rejects)


def _references(cells: pa.ChunkedArray, column: Column, folder: str) -> list[Any]:
    """Returns each cell's path, or its bytes if the format holds the content itself."""
    if cells.type in (pa.binary(), pa.large_binary()):
        return cells.to_pylist()
    names = strings.trimmed(arrays.flat(cells)).to_pylist()
    return [name and paths.absolute(column.path_of(name), folder) for name in names]


def _content(reference: str | bytes | None) -> bytes:
    if not reference:
        return b""
    try:
        data = (
            reference
            if isinstance(reference, bytes)
            else storage.read(reference, 0, MAX_RECORD_BYTES + 1)
        )
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        raise images.Unusable("names no file. See the column's `path`") from None
    if len(data) > MAX_RECORD_BYTES:
        raise images.Unusable(f"is a file over the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    images.check(data)
    return data


def _with_contents(
    cells: Cells,
    columns: Collection[str],
    rows: dict[int, dict[str, bytes]],
    rejects: list[dict[str, Any]],
) -> Cells:
    cells = cells.take(np.array(list(rows), np.int64))
    table = cells.table.drop_columns(list(columns))
    loaded = {name: pa.array([row[name] for row in rows.values()], pa.binary()) for name in columns}
    table = pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **loaded})
    return dataclasses.replace(cells, table=table, rejects=pa.Table.from_pylist(rejects, REJECTS))
