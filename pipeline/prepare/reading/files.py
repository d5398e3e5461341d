"""Replaces the paths in columns of files, such as images, with the files' checked contents."""

import copy
import dataclasses
import posixpath
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline.input.annotations.log import AnnotationLog
from pipeline.input.conversions import CONVERTERS
from pipeline.input.parsing import strings
from pipeline.input.pictures import BadFile, Reference, RowReader
from pipeline.input.readers.base import REJECTS, Cells
from pipeline.input.sources import RowFiles
from pipeline.plan.context import PrepareContext
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.runtime import checked, paths
from pipeline.runtime.storage import contents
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
        reader, size = row_reader(self._context.plan), self._context.sizes.block_bytes
        if not reader.columns:
            return cells
        return (
            cells | checked.FlatMap(pieces) | checked.Spread() | checked.FlatMap(load, reader, size)
        )


def row_reader(plan: PreparePlan) -> RowReader:
    """Returns the reader of a plan's files."""
    return RowReader(file_columns(plan), plan.use.unused, plan.input.drawn_on)


def file_columns(plan: PreparePlan) -> dict[str, Column]:
    """Returns the columns whose cells name files."""
    return {name: column for name, column in plan.spellings.items() if column.column_type.is_file}


def pieces(cells: Cells) -> Iterator[Cells]:
    """Cuts a block of cells into slices of a few rows. The first slice has the block's rejects."""
    for start in range(0, max(len(cells.lines), 1), _ROWS_PER_SLICE):
        piece = cells.take(np.arange(start, min(start + _ROWS_PER_SLICE, len(cells.lines))))
        yield piece.only_rows() if start else piece


def load(cells: Cells, reader: RowReader, size: int) -> Iterator[Cells]:
    """Yields the cells with their files' contents, about `size` bytes of files at a time."""
    folder = posixpath.dirname(cells.source.path)
    references = {
        name: _references(cells.table[name], column, folder)
        for name, column in reader.columns.items()
    }
    named_paths = {
        path
        for column_paths in references.values()
        for path in column_paths
        if path and isinstance(path, str)
    }
    # The listing of the input already records the states of the files that are rows.
    listed = cells.source.files if isinstance(cells.source, RowFiles) else ()
    members = tuple(file for file in listed if file.path in named_paths)
    others = contents.states_of(named_paths - {file.path for file in members})
    linked = dataclasses.replace(cells, linked_files={**cells.linked_files, **others})
    with RowFiles(cells.source.path, members=members).unchanged():
        yield from _loaded(linked, references, reader, size)


def with_converted(values: pa.Table, plan: PreparePlan) -> tuple[pa.Table, Counter[str]]:
    """Returns raw values with their images as they are to be stored, and why some were converted.

    Rows are hashed before this, so that no version of Pillow decides their split.
    """
    reasons: Counter[str] = Counter()
    for name in set(file_columns(plan)).intersection(values.column_names):
        if not (convert := CONVERTERS.get(plan.spellings[name].type)):
            continue
        pairs = [convert(content, plan.spellings[name]) for content in values[name].to_pylist()]
        reasons.update(reason for _, reason in pairs if reason)
        contents = pa.array([content for content, _ in pairs], pa.binary())
        values = values.set_column(values.column_names.index(name), name, contents)
    return values, reasons


def _loaded(
    cells: Cells, references: dict[str, list[Reference]], reader: RowReader, size: int
) -> Iterator[Cells]:
    rows: dict[int, dict[str, bytes]] = {}
    rejects, held_bytes = cells.rejects.to_pylist(), 0
    log = copy.deepcopy(cells.annotations)  # It goes with the last piece.
    cells = dataclasses.replace(cells, annotations=AnnotationLog())
    lines = cells.lines.tolist()
    of_rows = (
        {name: paths[row] for name, paths in references.items()} for row in range(len(lines))
    )
    for row, loaded in enumerate(reader.contents(of_rows, log)):
        if isinstance(loaded, BadFile):
            rejects.append(dict(zip(REJECTS.names, [lines[row], *loaded], strict=True)))
        else:
            rows[row] = loaded
            held_bytes += sum(map(len, loaded.values()))
        if held_bytes >= size:
            yield _with_contents(cells, references, rows, rejects)
            cells, rows, rejects, held_bytes = cells.only_rows(), {}, [], 0
    yield _with_contents(dataclasses.replace(cells, annotations=log), references, rows, rejects)


def _references(cells: pa.ChunkedArray, column: Column, folder: str) -> list[Reference]:
    """Returns each cell's path, or its bytes if the format holds the content itself."""
    if cells.type in (pa.binary(), pa.large_binary()):
        return cells.to_pylist()
    names = strings.trimmed(arrays.flat(cells)).to_pylist()
    return [name and paths.absolute(column.path_of(name), folder) for name in names]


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
