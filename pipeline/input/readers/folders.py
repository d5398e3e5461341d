"""Formats in which a file is one row, and its folder is the label."""

import itertools
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.input.readers.base import Block, Cells, Reader
from pipeline.input.sources import RowFiles, Source
from pipeline.runtime.scratch import Blob

_FILE_COST = 2**15
"""Opening a file takes about as long as reading this many bytes."""


@dataclass(frozen=True)
class FolderReader(Reader):
    """A format whose sources each stand for many small files."""

    label = "label"
    origin = "path"

    def content(self, file: Source) -> dict[str, str]:
        """Returns the cells of one file's row, apart from the label."""
        raise NotImplementedError

    def arrange(self, files: Sequence[Source]) -> list[Source]:
        """Makes one source of each split's files, so that a block can hold many."""
        groups = [tuple(run) for _, run in itertools.groupby(files, lambda file: file.split)]
        return list(map(RowFiles.of, groups))

    def parts(self, source: Source, size: int) -> Iterator[Source]:
        part_numbers = np.cumsum([file.size + _FILE_COST for file in source.files]) // size
        for _, run in itertools.groupby(
            zip(part_numbers, source.files, strict=True), lambda pair: pair[0]
        ):
            yield RowFiles.of([file for _, file in run])

    def partitions(self, source: Source) -> dict[str, str]:
        """Returns no columns, since a source's files lie in many folders, which name labels."""
        return {}

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        return map(Block, self.parts(source, size))

    def read(self, block: Block) -> Iterator[Cells]:
        files = block.source.files
        rows = [
            {**self.content(file), "label": posixpath.basename(posixpath.dirname(file.path))}
            for file in files
        ]
        paths = pa.array([file.path for file in files])
        table = pa.Table.from_pylist(rows)
        if self.origin in (self.columns or ()):
            table = table.append_column(self.origin, paths)
        yield Cells(block.source, table, 1 + np.arange(len(rows)), paths)
