"""Counts in which files a format such as JSON, whose records may omit keys, lacks a column."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from pipeline.input.readers.base import Cells
from pipeline.rows import row_index
from transforms.columns.spelling import Column

_File = tuple[int, str]
"""A file's number and path."""


@dataclass
class KeyCounts:
    """Of small files that are read together, only the one with the most rows is counted by file.

    Attributes:
        rows: The rows of each file.
        lacking: For each file and column, the rows in blocks that lack the column altogether.
        offered, filled: For each column, the rows of all other blocks, and those with a value.
        first_file: For each column, the number of the first file that has it.
    """

    rows: Counter[_File] = field(default_factory=Counter)
    lacking: Counter[tuple[_File, str]] = field(default_factory=Counter)
    offered: Counter[str] = field(default_factory=Counter)
    filled: Counter[str] = field(default_factory=Counter)
    first_file: dict[str, int] = field(default_factory=dict)

    @staticmethod
    def of(cells: Cells, spellings: Mapping[str, Column]) -> "KeyCounts":
        """Counts the columns that are not optional, in one block."""
        counts, rows_by_file = KeyCounts(), np.bincount(row_index.file_of(cells.lines))
        if not len(rows_by_file):
            return counts
        source = cells.source.origin_files[rows_by_file.argmax()]
        file, absent = (source.number, source.path), set(cells.absent)
        counts.rows[file] = int(rows_by_file.max())
        for name in (name for name, column in spellings.items() if not column.optional):
            if name in absent:
                counts.lacking[file, name] = counts.rows[file]
            else:
                counts.offered[name], counts.first_file[name] = len(cells.lines), source.number
                counts.filled[name] = len(cells.lines) - cells.table[name].null_count
        return counts

    @staticmethod
    def merge(parts: Iterable["KeyCounts"]) -> "KeyCounts":
        """Adds up the counts of different blocks."""
        total = KeyCounts()
        for part in parts:
            total.rows.update(part.rows)
            total.lacking.update(part.lacking)
            total.offered.update(part.offered)
            total.filled.update(part.filled)
            for name, number in part.first_file.items():
                total.first_file[name] = min(number, total.first_file.get(name, number))
        return total

    def files_without(self) -> Iterator[tuple[_File, str, int]]:
        """Yields each file that lacks a column in all its rows, the column, and the rows."""
        for (file, name), rows in sorted(self.lacking.items()):
            if rows == self.rows[file]:
                yield file, name, rows
