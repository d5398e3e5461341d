"""Replaces the paths in columns of files, such as images, with the files' checked contents."""

import contextlib
import dataclasses
import posixpath
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline import paths
from pipeline.config.input import Column
from pipeline.context import Context
from pipeline.formats.parsing import strings
from pipeline.formats.readers.base import MAX_RECORD_BYTES, REJECTS, Cells
from pipeline.planning.plan import Plan
from pipeline.runtime import exactly_once as once
from pipeline.runtime import storage
from pipeline.runtime.storage.base import File
from transforms import arrays
from transforms.column_types.base import ColumnType

_ROWS = 256
"""A megabyte of paths stands for gigabytes of files, so the rows are spread again first."""


class _Unusable(Exception):
    """A reason to reject a row."""


class LoadFiles(beam.PTransform):
    """Turns cells into cells. A row whose file is absent or unusable becomes a reject."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        columns = file_columns(self._context.plan)
        if not columns:
            return cells
        size = self._context.sizes.block_bytes
        return cells | once.FlatMap(pieces) | once.Spread() | once.FlatMap(load, columns, size)


def file_columns(plan: Plan) -> dict[str, Column]:
    """Returns the columns whose cells name files."""
    return {name: one for name, one in plan.spellings.items() if one.column_type.is_file}


def pieces(cells: Cells) -> Iterator[Cells]:
    """Cuts cells into a few rows each. The first piece has their rejects."""
    for start in range(0, max(len(cells.lines), 1), _ROWS):
        piece = cells.take(np.arange(start, min(start + _ROWS, len(cells.lines))))
        yield dataclasses.replace(piece, rejects=REJECTS.empty_table() if start else cells.rejects)


def load(cells: Cells, columns: dict[str, Column], size: int) -> Iterator[Cells]:
    """Yields cells whenever they hold `size` bytes of files."""
    folder = posixpath.dirname(cells.source.path)
    given = {name: _references(cells.table[name], one, folder) for name, one in columns.items()}
    paths_named = {one for named in given.values() for one in named if one and isinstance(one, str)}
    # Where each file is a row, the listing of the input has them already.
    if cells.source.has_a_file_for_each_row:
        members = tuple(file for file in cells.source.members if file.path in paths_named)
        with dataclasses.replace(cells.source, members=members).unchanged():
            yield from _loaded(cells, columns, given, size)
    else:
        linked = dataclasses.replace(cells, linked_files=_states(paths_named))
        yield from _loaded(linked, columns, given, size)


def _loaded(
    cells: Cells, columns: dict[str, Column], given: dict[str, list[Any]], size: int
) -> Iterator[Cells]:
    rows: dict[int, dict[str, bytes]] = {}
    rejects, held = cells.rejects.to_pylist(), 0
    for row, line in enumerate(cells.lines.tolist()):
        contents = {}
        try:
            for name, column in columns.items():
                reference = given[name][row]
                contents[name] = _content(reference, column.column_type)
        except _Unusable as reason:
            text = reference if isinstance(reference, str) else ""
            rejects.append({"line": line, "column": name, "reason": str(reason), "text": text})
            continue
        rows[row] = contents
        held += sum(map(len, contents.values()))
        if held >= size:
            yield _with_contents(cells, columns, rows, rejects)
            rows, rejects, held = {}, [], 0
            cells = dataclasses.replace(cells, linked_files={})
    yield _with_contents(cells, columns, rows, rejects)


def _references(cells: pa.ChunkedArray, column: Column, folder: str) -> list[Any]:
    """Returns each cell's path, or its bytes if the format holds the content itself."""
    if cells.type in (pa.binary(), pa.large_binary()):
        return cells.to_pylist()
    names = strings.trimmed(arrays.flat(cells)).to_pylist()
    return [name and paths.absolute(column.path_of(name), folder) for name in names]


def _states(named: set[str]) -> dict[str, File | None]:
    states = {}
    for path in sorted(named):
        with contextlib.suppress(ValueError):  # The cell is no path at all.
            states[path] = storage.stat(path)
    return states


def _content(reference: str | bytes | None, kind: ColumnType) -> bytes:
    if not reference:
        return b""
    try:
        data = (
            reference
            if isinstance(reference, bytes)
            else storage.read(reference, 0, MAX_RECORD_BYTES + 1)
        )
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        raise _Unusable("names no file. See the column's `path`") from None
    if len(data) > MAX_RECORD_BYTES:
        raise _Unusable(f"is a file over the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    if fault := kind.fault_in(data):
        raise _Unusable(fault)
    return data


def _with_contents(
    cells: Cells,
    columns: dict[str, Column],
    rows: dict[int, dict[str, bytes]],
    rejects: list[dict[str, Any]],
) -> Cells:
    cells = cells.take(np.array(list(rows), np.int64))
    table = cells.table.drop_columns(list(columns))
    loaded = {name: pa.array([row[name] for row in rows.values()], pa.binary()) for name in columns}
    table = pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **loaded})
    return dataclasses.replace(cells, table=table, rejects=pa.Table.from_pylist(rejects, REJECTS))
