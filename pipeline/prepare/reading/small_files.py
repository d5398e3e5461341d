"""Reads neighbouring small files as one, since each step has a cost for every chunk of rows."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from pipeline import row_index
from pipeline.errors import DataError
from pipeline.formats.readers.base import Cells, Reader
from pipeline.formats.sources import Source

_SMALL_FILES_PER_BLOCK = 16
_MAX_FILES = 512
"""One worker asks for them in turn, which takes a while on an object store."""


def packed(sources: Iterable[Source], block_bytes: int) -> Iterator[Source]:
    """Makes small files the followers of the one before them, up to about a block."""
    pack: list[Source] = []
    pack_bytes = 0
    for source in sources:
        is_small = source.size <= block_bytes // _SMALL_FILES_PER_BLOCK and not source.members
        is_full = pack_bytes >= block_bytes or len(pack) == _MAX_FILES
        if pack and (is_full or not is_small or not _follows(source, pack[-1])):
            yield _as_one(pack)
            pack, pack_bytes = [], 0
        if is_small:
            pack.append(source)
            pack_bytes += source.size
        else:
            yield source
    if pack:
        yield _as_one(pack)


def read(source: Source, reader: Reader, block_bytes: int) -> Iterator[Cells]:
    """Yields the cells of a source and its followers, joined wherever their columns agree."""
    held: list[Cells] = []
    held_bytes = 0
    for cells in _cells(source.with_followers, reader, block_bytes):
        if held and (held_bytes >= block_bytes or _form(cells) != _form(held[0])):
            yield _joined(held, source)
            held, held_bytes = [], 0
        held.append(cells)
        held_bytes += cells.table.get_total_buffer_size()
    if held:
        yield _joined(held, source)


def _follows(source: Source, previous: Source) -> bool:
    return (source.split, source.number) == (previous.split, previous.number + 1)


def _as_one(files: Sequence[Source]) -> Source:
    return replace(files[0], followers=tuple(files[1:]))


def _cells(files: Sequence[Source], reader: Reader, block_bytes: int) -> Iterator[Cells]:
    for _, group in itertools.groupby(files, reader.partitions):
        alike = list(group)
        together = None
        # An error is raised again below, where it can name its file and line.
        with contextlib.suppress(DataError, OSError):
            together = reader.read_together(alike)
        if together:
            yield reader.completed(together)
        for file in alike:
            with file.unchanged():
                yield from () if together else reader.cells(file, block_bytes)


def _form(cells: Cells) -> object:
    return cells.table.schema, cells.records is None, cells.incidental, cells.untyped


def _joined(parts: Sequence[Cells], source: Source) -> Cells:
    def in_source(lines: np.ndarray, part: Cells) -> np.ndarray:
        return row_index.origins(part.source.number - source.number, lines)

    rejects = [
        part.rejects.set_column(0, "line", [in_source(part.rejects["line"].to_numpy(), part)])
        for part in parts
    ]
    records = [part.records for part in parts if part.records is not None]
    return replace(
        parts[0],
        source=source,
        table=pa.concat_tables(part.table for part in parts).combine_chunks(),
        lines=np.concatenate([in_source(part.lines, part) for part in parts]),
        records=pa.concat_arrays(records) if records else None,
        rejects=pa.concat_tables(rejects),
        warnings=tuple(text for part in parts for text in part.warnings),
        misfit_records=tuple(text for part in parts for text in part.misfit_records),
    )
