"""What every input format provides."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from pipeline.config.input import MAX_COLUMNS, Input
from pipeline.errors import DataError
from pipeline.input.annotations.log import AnnotationLog
from pipeline.input.readers import binary
from pipeline.input.sources import Source
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.rows.column_names import folded
from pipeline.runtime.scratch import Blob
from pipeline.runtime.storage.base import FileState
from transforms.columns.arrays import Ints, Mask
from transforms.columns.spelling import Column
from transforms.options import suggest

MAX_RECORD_BYTES = 64 * 2**20
SAMPLE_BYTES = 2 * 2**20

REJECTS = pa.schema(
    {"line": pa.int64(), "column": pa.string(), "reason": pa.string(), "text": pa.string()}
)


@dataclass(frozen=True)
class Block:
    """Whole records of one source, which a worker can read without any other block.

    Attributes:
        first_line: The number of the block's first line, or of its first record if the format has
            no lines.
        detail: Anything else that the reader needs, such as the file's header.
    """

    source: Source
    first_line: int = 1
    blob: Blob = field(default_factory=Blob)
    detail: Any = None


@dataclass(frozen=True)
class Cells:
    """Rows as the file spells them.

    Attributes:
        lines: The line on which each row starts. For `PackedFiles`, the high bits tell
            which file has the row, as those of `row_index.origins` do.
        records: Each row's text in the file, if it has any.
        rejects: The records that could not be cut into cells, in the schema `REJECTS`.
        linked_files: The files that cells name. Each file's content has replaced its name in the
            cell.
        incidental: The columns that no header names, such as those of partition folders.
        untyped: The columns that are text although the format has types.
        categorical: The columns that the file marks as categories.
        absent: The columns that none of these records has, and that were added as nulls.
        unexpected_records: Rejected records that options other than the sniffed ones would read.
        joined: The parsed values of the columns that side tables have added.
        unmatched: For each side table, a mask of the rows that have no match in it.
        annotations: What has become of the rows' boxes and masks.
    """

    source: Source
    table: pa.Table
    lines: Ints
    records: pa.StringArray | None = None
    rejects: pa.Table = field(default_factory=REJECTS.empty_table)
    findings: tuple[Finding, ...] = ()
    linked_files: Mapping[str, FileState | None] = field(default_factory=dict)
    incidental: tuple[str, ...] = ()
    untyped: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    unexpected_records: tuple[str, ...] = ()
    joined: Mapping[str, pa.Array] = field(default_factory=dict)
    unmatched: tuple[Mask, ...] = ()
    annotations: AnnotationLog = field(default_factory=AnnotationLog)

    @property
    def count(self) -> int:
        """How many records were read, whether they are rows or rejects."""
        return len(self.lines) + len(self.rejects)

    def take(self, rows: Ints) -> "Cells":
        """Returns some of the rows, with all the rejects."""
        records = None if self.records is None else self.records.take(rows)
        return replace(self, table=self.table.take(rows), lines=self.lines[rows], records=records)

    def slice(self, start: int, stop: int) -> "Cells":
        """Returns a range of the rows.

        Whatever belongs to no row, such as the rejects, goes with the slice that starts at 0.
        """
        rows = replace(
            self,
            table=self.table[start:stop],
            lines=self.lines[start:stop],
            records=None if self.records is None else self.records[start:stop],
            joined={name: values[start:stop] for name, values in self.joined.items()},
            unmatched=tuple(mask[start:stop] for mask in self.unmatched),
        )
        return rows.only_rows() if start else rows

    def only_rows(self) -> "Cells":
        """Returns the cells without all that belongs to no row, such as the rejects."""
        return replace(
            self,
            rejects=REJECTS.empty_table(),
            linked_files={},
            unexpected_records=(),
            annotations=AnnotationLog(),
        )

    def first(self, count: int) -> "Cells":
        """Returns the first records, whether rows or rejects."""
        if count >= self.count:
            return self
        rejected = self.rejects["line"].to_numpy()
        stop = np.sort(np.concatenate([self.lines, rejected]))[count]
        rows = int(np.searchsorted(self.lines, stop))
        rejects = self.rejects.filter(rejected < stop)
        table, lines = self.table[:rows], self.lines[:rows]
        return replace(self, table=table, lines=lines, rejects=rejects)


@dataclass(frozen=True)
class Layout:
    """How the files of a data set in several folders are to be read.

    Attributes:
        options: The input, whose `files` are those to read, under their splits if they have any.
    """

    options: Input
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class Reader:
    """An input format.

    Attributes:
        suffixes: The file name endings that imply the format.
        start: A pattern for the start of a file, which implies the format if its ending does not.
        typed: Whether its files state their columns' types.
        sparse: Whether a record omits the columns that it has no value for, so that a sample may
            miss a column.
        is_prose: Whether its strings are more likely sentences than categories.
        label: The column that is the label unless the config names another.
        has_sequences: Whether the order of its lists matters, so that a label is not multi-hot.
        notes: The columns that become features only if the config asks for them.
        origin: A column that tells where a row is from, and that is read only to be carried.
        is_exact: Whether float64 stays float64, unless an op is to compute with it.
        is_compressed: Whether its files are much smaller than the rows in them.
        wraps_scalars: Whether the format stores a single value as a list of one item.
        writes_numbers: Whether the reader itself turns stored numbers into text, whatever decimal
            and thousands marks the text cells use.
        sample_reach: How many bytes sampling may read from the start of a file that cannot seek.
        columns: The columns to read. None reads all columns, as inference does.
        optional: The names among `columns` that a file may lack.
        finds_more: Whether the reader also reads the columns that `columns` does not list.
    """

    suffixes: ClassVar[tuple[str, ...]] = ()
    start: ClassVar[bytes | None] = None
    typed: ClassVar[bool] = False
    sparse: ClassVar[bool] = False
    is_prose: ClassVar[bool] = False
    label: ClassVar[str | None] = None
    has_sequences: ClassVar[bool] = False
    notes: ClassVar[tuple[str, ...]] = ()
    origin: ClassVar[str | None] = None
    is_exact: ClassVar[bool] = False
    is_compressed: ClassVar[bool] = False
    wraps_scalars: ClassVar[bool] = False
    writes_numbers: ClassVar[bool] = False
    sample_reach: ClassVar[int] = 32 * 2**20

    options: Input
    columns: tuple[str, ...] | None = None
    optional: frozenset[str] = frozenset()
    finds_more: bool = False

    def recognises(self, files: Sequence[Source]) -> bool:
        """Whether some files are a data set of this format, whatever their endings imply."""
        return False

    def layout(self, files: Sequence[Source]) -> Layout:
        """Finds a data set's own splits and settings, given all files that the input matches."""
        return Layout(self.options)

    def chosen(self, files: Sequence[Source]) -> Sequence[Source]:
        """Returns those of one split's files that are read, or that name the others."""
        return files

    def listed_classes(self, sources: Sequence[Source]) -> list[str]:
        """Returns the classes of boxes that the data set lists, in its order."""
        return []

    def arrange(self, files: Sequence[Source]) -> list[Source]:
        """Returns the sources to read. A format may combine several files into one source."""
        return list(files)

    def findings_of(self, source: Source, configured: Input) -> Iterator[Finding]:
        """Yields the findings on what `sniff` has chosen, given the options before sniffing."""
        yield from ()

    def parts(self, source: Source, size: int) -> Iterator[Source]:
        """Cuts a source of very many files into sources of about `size` bytes."""
        yield source

    def implied(self, names: Sequence[str]) -> dict[str, Column]:
        """Returns the columns whose type follows from the format."""
        return {}

    def undecodable(self, source: Source, line: int | None = None) -> DataError:
        """Returns the error for bytes that are not in the configured encoding."""
        binary.refuse_if_binary(source)
        where = f"{source.path}, line {line}," if line else source.path
        return DataError(
            f"{where} is not {self.options.encoding} text. Set `input.encoding` to the file's,"
            " such as cp1252 or utf-16."
        )

    def sniff(self, source: Source, named: Sequence[str]) -> Input:
        """Returns the options, with the unset ones inferred from the source.

        `named` lists the columns that the config uses.
        """
        return self.options

    def widened(self, configured: Input, unexpected_records: Sequence[str]) -> Input:
        """Returns the sniffed options, widened to read the unexpected records too.

        An option that is set in `configured` keeps its value.
        """
        return self.options

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        """Cuts a source into blocks of about `size` bytes, in order.

        `put` stores the bytes of a block that cannot be read straight from the file.
        """
        raise NotImplementedError

    def read(self, block: Block) -> Iterator[Cells]:
        """Yields the rows of one block, in order."""
        raise NotImplementedError

    def read_together(self, sources: Sequence[Source]) -> Cells | None:
        """Reads several small files as one block, or returns None if they must be read one by one.

        A format does this only where it is faster and sure to give the same rows. The cells'
        `lines` are then `row_index.origins`, which count files from the first source.
        """
        return None

    def cells_of(self, block: Block) -> Iterator[Cells]:
        """Yields the rows of one block, with the columns that `completed` adds."""
        return map(self.completed, self.read(block))

    def completed(self, cells: Cells) -> Cells:
        """Adds the partition columns, and a column of nulls for each column that the file lacks."""
        table, rows, added = cells.table, len(cells.lines), {}
        if partitions := self.partitions(cells.source):
            in_file = set(map(folded, table.column_names))
            spellings = {folded(name): name for name in self.columns or ()}
            added = {
                spellings.get(folded(name), name): pa.repeat(value, rows)
                for name, value in partitions.items()
                if folded(name) not in in_file
            }
        columns = dict(zip(table.column_names, table.columns, strict=True)) | added
        absent = {name: pa.nulls(rows) for name in self.columns or () if name not in columns}
        if added or absent:
            table = pa.table(columns | absent)
        incidental = (*cells.incidental, *added)
        return replace(cells, table=table, incidental=incidental, absent=tuple(absent))

    def partitions(self, source: Source) -> dict[str, str]:
        """Returns the columns that the folders above a source give all its rows."""
        return source.partitions

    def cells(self, source: Source, size: int) -> Iterator[Cells]:
        """Reads a source from its start, on one core."""
        for block in self.blocks(source, size, _in_memory):
            yield from self.cells_of(block)

    def sample_blocks(self, source: Source, count: int, size: int, reach: int) -> Iterator[Cells]:
        """Yields up to `count` sample blocks of about `size` bytes, spread evenly over a source.

        If a file can only be read from its start, the blocks lie in its first `reach` bytes.
        """
        blocks = list(itertools.islice(self.blocks(source, size, _in_memory), reach // size + 1))
        for index in np.linspace(0, len(blocks) - 1, min(count, len(blocks))).round():
            yield from itertools.islice(self.cells_of(blocks[int(index)]), 1)

    def match(self, source: Source, file_names: Sequence[str]) -> dict[str, int]:
        """Returns each column's position among a file's column names, ignoring case and spacing."""
        if len(file_names) > MAX_COLUMNS:
            raise DataError(
                f"{source.path} has {len(file_names):,} columns. The limit is {MAX_COLUMNS:,}."
            )
        exact = {name: position for position, name in enumerate(file_names)}
        if len(exact) < len(file_names):
            repeated = next(
                name for position, name in enumerate(file_names) if exact[name] != position
            )
            raise DataError(
                f"{source.path} has two columns named {repeated!r}. Rename one, or list all under"
                " `input.names`."
            )
        if self.columns is None:
            return exact
        loose = {folded(name): position for position, name in enumerate(file_names)}
        in_folders, positions = set(map(folded, self.partitions(source))), {}
        for name in self.columns:
            if name in exact or folded(name) in loose:
                positions[name] = exact.get(name, loose[folded(name)])
            elif not (self.sparse or name in self.optional or folded(name) in in_folders):
                remedy = f"If some files lack it, set {advice.for_column(name, optional=True)}."
                if loose.keys().isdisjoint(map(folded, set(self.columns) - self.optional)):
                    remedy = "If some files are not data, narrow the pattern, as in data.zip/*.csv."
                raise DataError(
                    f"{source.path} has no column {name!r}. {suggest(name, file_names)} {remedy}"
                )
        taken = set(positions.values())
        unlisted = {name: position for name, position in exact.items() if position not in taken}
        return positions | unlisted if self.finds_more else positions


def _in_memory(data: bytes) -> Blob:
    return Blob(data=data)


def rejects_of(lines: Ints, reason: str | pa.Array, texts: pa.Array, column: str = "") -> pa.Table:
    """Returns rejects in the schema `REJECTS`, with one reason for all or one for each."""
    reasons = pa.repeat(reason, len(lines)) if isinstance(reason, str) else reason
    columns = pa.repeat(pa.scalar(column or None, pa.string()), len(lines))
    return pa.table([lines, columns, reasons, texts.cast(pa.string())], REJECTS)
