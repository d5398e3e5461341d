"""Reads neighbouring small files as one, since each step has a cost for every chunk of rows."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from pipeline.errors import DataError
from pipeline.input.readers.base import Cells, Reader
from pipeline.input.sources import FileGroup, PackedFiles, Source
from pipeline.rows import row_index
from pipeline.runtime.batching import batched_by_bytes

_SMALL_FILES_PER_BLOCK = 16
_MAX_FILES = 512
"""The most files in a pack. One worker reads them in turn, which is slow on an object store."""


def packed(sources: Iterable[Source], block_bytes: int) -> Iterator[Source]:
    """Replaces each run of small files by `PackedFiles` of up to about a block."""

    def run_of(numbered: tuple[int, Source]) -> object:
        """Returns a key that neighbouring small files of a split share, or None for a large one."""
        position, source = numbered
        is_small = source.size <= block_bytes // _SMALL_FILES_PER_BLOCK
        is_packable = is_small and not isinstance(source, FileGroup)
        return (source.split, source.was_read, source.number - position) if is_packable else None

    def cost(source: Source) -> int:
        return max(source.size, block_bytes // _MAX_FILES)

    for key, run in itertools.groupby(enumerate(sources), run_of):
        files = (source for _, source in run)
        for pack in batched_by_bytes(files, cost, block_bytes if key else 0):
            yield PackedFiles.of(pack) if len(pack) > 1 else pack[0]


def read(pack: PackedFiles, reader: Reader, block_bytes: int) -> Iterator[Cells]:
    """Yields the cells of all files, joined wherever their columns agree."""
    for _, same_form in itertools.groupby(_cells(pack.files, reader, block_bytes), _form):
        for parts in batched_by_bytes(same_form, _table_bytes, block_bytes):
            yield _joined(parts, pack)


def _table_bytes(cells: Cells) -> int:
    return cells.table.get_total_buffer_size()


def _cells(files: Sequence[Source], reader: Reader, block_bytes: int) -> Iterator[Cells]:
    for _, group in itertools.groupby(files, reader.partitions):
        same_partition = list(group)
        together = None
        # An error is raised again below, where it can name its file and line.
        with contextlib.suppress(DataError, OSError):
            together = reader.read_together(same_partition)
        if together:
            yield reader.completed(together)
        for file in same_partition:
            with file.unchanged():
                yield from () if together else reader.cells(file, block_bytes)


def _form(cells: Cells) -> object:
    return cells.table.schema, cells.records is None, cells.incidental, cells.untyped, cells.absent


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
        findings=tuple(text for part in parts for text in part.findings),
        unexpected_records=tuple(text for part in parts for text in part.unexpected_records),
    )
