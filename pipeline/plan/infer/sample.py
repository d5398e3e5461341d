"""Reads a sample of the input, which is all that the launcher ever reads."""

import collections
import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.model import Config
from pipeline.errors import DataError
from pipeline.input.parsing import strings
from pipeline.input.parsing.mixed import combined
from pipeline.input.readers.base import SAMPLE_BYTES, Cells, Reader
from pipeline.input.sources import Source
from pipeline.messages.findings import Finding
from pipeline.rows.column_names import folded
from transforms.columns import arrays
from transforms.columns.spelling import Column

MAX_ROWS = 20_000
_FIRST_FILES, _SPREAD_BLOCKS = 20, 32


@dataclass(frozen=True)
class Sample:
    """Some cells of each column.

    Attributes:
        is_whole: Whether the sample holds all rows of the files.
        untyped: The columns whose cells are text although the format has types.
        incidental: The columns that no header names.
        in_first_file: The columns that the first sampled file has.
        in_all_files: The columns that every sampled file has.
        weighted: For some columns, the cells repeated as often as their kind occurs in the input.
        counts: For some columns, the rows of each value in all of train.
        categorical: The columns that the files mark as categories.
        findings: What the reader has noticed.
    """

    cells: Mapping[str, pa.Array]
    is_whole: bool = False
    untyped: frozenset[str] = frozenset()
    incidental: frozenset[str] = frozenset()
    in_first_file: frozenset[str] = frozenset()
    in_all_files: frozenset[str] = frozenset()
    weighted: Mapping[str, pa.Array] = field(default_factory=dict)
    counts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    categorical: frozenset[str] = frozenset()
    findings: tuple[Finding, ...] = ()

    @property
    def weighted_cells(self) -> dict[str, pa.Array]:
        """Each column's cells, in the proportions by which to judge its type."""
        return {**self.cells, **self.weighted}

    @property
    def cell_bytes(self) -> dict[str, float]:
        """The mean size of each column's cells."""
        return {name: cells.nbytes / max(len(cells), 1) for name, cells in self.cells.items()}

    def without_held_out(self, config: Config) -> "Sample":
        """Returns the sample without the rows that the split column holds out of train.

        If every row is held out, the sample is returned unchanged.
        """
        column = config.split.column or ""
        if not (config.split.names_splits and column in self.cells):
            return self
        is_train = known_train_rows(config, pa.table({column: self.cells[column]}))
        if is_train.all() or not is_train.any():
            return self
        cells = {
            name: column_cells if name == column else column_cells.filter(is_train)
            for name, column_cells in self.cells.items()
        }
        return replace(self, cells=cells, is_whole=False)


class Sampler:
    """Samples some sources. A column in `named` gets its name as the config writes it."""

    def __init__(self, reader: Reader, sources: Sequence[Source], named: Sequence[str]) -> None:
        self._reader, self._sources = reader, sources
        self._spellings = {folded(name): name for name in named}

    @functools.cached_property
    def first_rows(self) -> Sample:
        """The start of the first files, about 2 MB."""
        parts, is_whole = self._head
        is_empty = is_whole and not any(part.count for part in parts)
        if is_empty or not any(part.table.num_columns for part in parts):
            raise DataError(f"{self._sources[0].path} has no rows.")
        sample, limit = self._joined(parts), self._reader.options.limit
        max_rows = min(limit or MAX_ROWS, MAX_ROWS)
        is_whole &= sum(len(part.lines) for part in parts) <= max_rows
        cells = {name: column_cells[:max_rows] for name, column_cells in sample.cells.items()}
        return replace(sample, cells=cells, is_whole=is_whole or max_rows == limit)

    def spread(self) -> Sample:
        """Returns blocks of rows from all over the input, from each file in proportion to size."""
        first = self.first_rows
        if first.is_whole or self._reader.options.limit:
            return first
        parts = list(self._spread_blocks())
        head, first_row_count = self._head[0], max(map(len, first.cells.values()))
        # The blocks may hold too few rows, as when the files have a few long row groups.
        if sum(len(part.lines) for part in parts) < first_row_count / 2:
            head_files = {part.source.path for part in head}
            later = [part for part in parts[1:] if part.source.path not in head_files]
            parts = [*(_head_and_tail(part, MAX_ROWS // len(head)) for part in head), *later]
        # The head's columns stay, even if none of these rows has them.
        return self._joined([*(_head_and_tail(part, 0) for part in head), *parts])

    @functools.cached_property
    def _head(self) -> tuple[list[Cells], bool]:
        """The first block of each of the first files, and whether that is the whole input."""
        parts: list[Cells] = []
        is_whole = len(self._sources) <= _FIRST_FILES
        for source in self._sources[:_FIRST_FILES]:
            if sum(part.table.nbytes for part in parts) >= SAMPLE_BYTES / 2:
                return parts, False
            # A small file is asked for a second block, to learn whether it has ended.
            blocks_left = 1 + (source.size < SAMPLE_BYTES)
            for cells in self._reader.cells(source, SAMPLE_BYTES):
                parts.append(cells)
                blocks_left -= bool(cells.count)
                if not blocks_left:
                    is_whole = False
                    break
        return parts, is_whole

    def _spread_blocks(self) -> Iterator[Cells]:
        sizes = [sum(file.size for file in source.files) for source in self._sources]
        ends = np.cumsum(sizes)
        source_indices = np.searchsorted(ends, np.linspace(1, ends[-1], _SPREAD_BLOCKS))
        for index, count in sorted(collections.Counter(source_indices.tolist()).items()):
            reach = self._reader.sample_reach * count // _SPREAD_BLOCKS
            source, size = self._sources[index], SAMPLE_BYTES // _SPREAD_BLOCKS
            blocks = list(self._reader.sample_blocks(source, count, size, reach))
            yield from (
                _head_and_tail(block, MAX_ROWS * count // _SPREAD_BLOCKS // len(blocks))
                for block in blocks
            )

    def _joined(self, parts: Sequence[Cells]) -> Sample:
        tables = [self._renamed(part.table) for part in parts if part.table.num_columns]
        incidental = frozenset(self._spelt(name) for part in parts for name in part.incidental)
        names = [frozenset(table.column_names) for table in tables]
        try:
            table, mixed = pa.concat_tables(tables, promote_options="permissive"), frozenset[str]()
            cells = dict(zip(table.column_names, map(arrays.flat, table.columns), strict=True))
        except (pa.ArrowTypeError, pa.ArrowInvalid):
            cells, mixed = _reconciled(tables)
        return Sample(
            cells,
            untyped=incidental.union(mixed, *(part.untyped for part in parts)),
            incidental=incidental,
            in_first_file=names[0],
            in_all_files=frozenset.intersection(*names),
            categorical=frozenset(self._spelt(name) for part in parts for name in part.categorical),
            findings=tuple(finding for part in parts for finding in part.findings),
        )

    def _renamed(self, table: pa.Table) -> pa.Table:
        names = table.column_names
        if len(set(map(folded, names))) < len(names):
            return table
        return table.rename_columns([self._spelt(name) for name in names])

    def _spelt(self, name: str) -> str:
        return self._spellings.setdefault(folded(name), name)


def known_train_rows(config: Config, cells: pa.Table, files_split: str = "") -> arrays.Mask:
    """Tells which rows are not held out of train, either by their file or by the split column."""
    split = config.split
    if not (split.names_splits and split.column in cells.column_names):
        return np.full(len(cells), files_split in ("", split.train))
    spelling = config.columns.get(split.column or "", Column())
    names = strings.present(arrays.plain(cells[split.column]), spelling)
    return arrays.mask(pc.equal(pc.utf8_lower(names), split.train.lower()))


def _head_and_tail(cells: Cells, rows: int) -> Cells:
    """Returns at most `rows` rows, half from the start and half from the end."""
    count = len(cells.lines)
    if count <= rows:
        return cells
    return cells.take(np.r_[: rows // 2, count - rows // 2 : count])


def _reconciled(tables: Sequence[pa.Table]) -> tuple[dict[str, pa.Array], frozenset[str]]:
    """Joins tables whose types differ. Returns the cells, and the columns that became text."""
    cells, mixed = {}, set()
    for name in dict.fromkeys(name for table in tables for name in table.column_names):
        parts = [
            table[name] if name in table.schema.names else pa.nulls(len(table)) for table in tables
        ]
        cells[name] = arrays.flat(max(parts, key=len))
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells[name] = combined(parts)
        if any(arrays.is_numeric(part) for part in parts) and cells[name].type == pa.string():
            mixed.add(name)
    return cells, frozenset(mixed)
