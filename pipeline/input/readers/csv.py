"""CSV and its relatives."""

import codecs
import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import MAX_COLUMNS, Input
from pipeline.errors import DataError
from pipeline.input.readers.base import Block, Cells, rejects_of
from pipeline.input.readers.lines import LineReader
from pipeline.input.scanning import csv_head, delimited, delimiters, doubtful_rows, totals
from pipeline.input.scanning.csv_head import Row
from pipeline.input.scanning.syntax import Syntax, TextBlock
from pipeline.input.sources import Source
from pipeline.messages.findings import Finding
from pipeline.rows import row_index
from pipeline.rows.column_names import folded, tidy
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays

_HEAD_ROWS, _HEAD_BYTES, _SNIFFED_LINES = 60, 2**16, 200


@dataclass(frozen=True)
class Header:
    """What a file's first lines say about its rows.

    Attributes:
        positions: Which cell of a record holds each column.
        width, least: How many cells a record may have, and must have.
        unnamed: The columns past the header's last name. Such a column is kept only in a block
            where it has a value.
        data_line: No row starts before this line.
        text: The header as the file has it, if it has one.
        is_absent: Whether the file has no record at all. The other fields then mean nothing.
    """

    positions: dict[str, int]
    width: int
    least: int
    data_line: int
    text: str = ""
    findings: tuple[Finding, ...] = ()
    unnamed: tuple[str, ...] = ()
    is_absent: bool = False


@dataclass(frozen=True)
class Csv(LineReader):
    """Delimited text, with or without a header. Title rows may come first."""

    suffixes = (".csv", ".tsv")

    @property
    def syntax(self) -> Syntax:
        return delimited.syntax_of(self.options.delimiter or ",", self.options.quote)

    def sniff(self, source: Source, named: Sequence[str]) -> Input:
        options = self.options.changed(delimiter=self.options.delimiter or self.delimiter(source))
        rows = replace(self, options=options)._rows(source)[2]
        if not rows:
            raise DataError(f"{source.path} has no rows.")
        titles = csv_head.count_titles(rows)
        header = options.header
        if header is None:
            header = csv_head.has_header(rows[titles:], options.names or named)
        names = options.names
        if not header and not names:
            width = collections.Counter(map(len, rows[titles:])).most_common(1)[0][0]
            width -= all(csv_head.extent(row) < width for row in rows[titles:])
            names = tuple(f"c{position}" for position in range(width))
        return options.model_copy(update={"header": header, "names": names})

    def delimiter(self, source: Source) -> str | None:
        """Finds a file's delimiter."""
        by_line = replace(self, options=self.options.changed(quote=None))
        lines = by_line._head(source, _SNIFFED_LINES)[0]
        width = len(self.options.names) if self.options.names else None
        return delimiters.delimiter_of("".join(lines).encode(), self.options.quote, width)

    def least_cells(self, named: int) -> int:
        """Returns how many cells a record must have, given how many columns have names."""
        return named

    def header(self, source: Source) -> Header:
        records, lines, rows = self._rows(source)
        if not rows:
            positions = dict.fromkeys(self.columns or (), 0)
            return Header(positions, 1, 1, self.options.skip_rows + 1, is_absent=True)
        titles = self._count_titles(rows)
        findings = [
            Finding(
                "title_row",
                f"Line {line} of {source.path} was skipped as a title: {record.strip()[:80]!r}.",
            )
            for line, record in zip(lines[:titles], records, strict=False)
        ]
        if self.options.names:
            names, named = list(self.options.names), len(self.options.names)
        elif csv_head.has_row_names(rows[titles], rows[titles + 1 :]):
            names, named = _names(["", *rows[titles]]), len(rows[titles]) + 1
            texts = records[titles : titles + 2]
            findings.append(doubtful_rows.on_short_header(source.path, names[1:], *texts))
        else:
            names, named = _names(rows[titles]), csv_head.extent(rows[titles])
        return Header(
            positions=self.match(source, names),
            width=len(names),
            least=self.least_cells(named),
            data_line=lines[titles] + bool(self.options.header),
            text=records[titles].strip() if self.options.header else "",
            findings=tuple(findings),
            unnamed=tuple(names[named:]),
        )

    def read(self, block: Block) -> Iterator[Cells]:
        source, header = block.source, block.detail
        text_block, line = _from_line(block, header.data_line, self.syntax)
        records, lines = self.records(source, text_block, line)
        runaways = delimited.runaway_quotes(text_block)
        if len(runaways):
            line += int(np.searchsorted(text_block.line_ends, runaways[0], side="right"))
            raise doubtful_rows.stray_quote(source.path, line, "runs into a later row")
        grid = delimited.Grid(text_block)
        table, fits = grid.table(header.width, len(records), header.least)
        filled = ~delimited.blank(records, self.syntax)
        repeats = filled & _repeats(records, header.text)
        rejects = [rejects_of(lines[repeats], "repeats the header", records.filter(repeats))]
        ragged = filled & ~fits
        if ragged.any():
            widths = pa.array(grid.widths()[ragged]).cast(pa.string())
            reasons = pc.binary_join_element_wise("has", widths, f"cells, not {header.width}", " ")
            rejects.append(rejects_of(lines[ragged], reasons, records.filter(ragged)))
        is_row = fits & filled & ~repeats
        if not is_row.all():
            table, records, lines = (
                table.filter(is_row[fits]),
                records.filter(is_row),
                lines[is_row],
            )
        is_total, only_says_so = totals.in_block(
            table, records, self.syntax, starts_file=block.first_line <= header.data_line
        )
        findings = [
            *header.findings,
            *doubtful_rows.on_totals(source.path, records, lines, is_total, only_says_so),
        ]
        if is_total.any():
            rejects.append(rejects_of(lines[is_total], totals.REASON, records.filter(is_total)))
            table, records, lines = (
                table.filter(~is_total),
                records.filter(~is_total),
                lines[~is_total],
            )
        if text_block.has_quotes and len(text_block.line_ends) > len(text_block.record_ends()):
            findings += doubtful_rows.in_cells(
                source.path, records, lines, self.syntax, header.width
            )
        columns = {name: table.column(position) for name, position in header.positions.items()}
        for name in set(header.unnamed).intersection(columns).difference(self.columns or ()):
            if not pc.any(pc.match_substring_regex(columns[name], r"\S")).as_py():
                del columns[name]
        yield Cells(
            source,
            pa.table(columns),
            lines,
            records,
            pa.concat_tables(rejects),
            findings=tuple(findings),
            incidental=header.unnamed,
        )

    def read_together(self, sources: Sequence[Source]) -> Cells | None:
        """Reads files as one block if all start with the same header and have only rows below."""
        if not all(map(self.seekable, sources)) or self.options.skip_rows:
            return None
        header, header_lines = self.header(sources[0]), int(bool(self.options.header))
        if header.is_absent or header.data_line != 1 + header_lines or header.unnamed:
            return None
        bodies = [_body(source, header.text) for source in sources]
        data = b"".join(filter(None, bodies))
        if None in bodies or b"\0" in data:
            return None
        text_block = TextBlock(data, self.syntax)
        offsets = arrays.bounds_of(np.array([len(body or b"") for body in bodies]))
        if text_block.quoted(offsets).any():
            return None
        by_position = replace(header, positions={str(at): at for at in range(header.width)})
        [cells] = self.read(Block(sources[0], header.data_line, Blob(data=data), by_position))

        lines_before = np.searchsorted(text_block.line_ends, offsets[:-1], side="right")
        files = np.searchsorted(lines_before, cells.lines - header.data_line, side="right") - 1
        if len(cells.rejects) or cells.findings or self._may_end_in_totals(cells, files):
            return None
        columns = {name: cells.table.column(at) for name, at in header.positions.items()}
        lines = row_index.origins(files, cells.lines - lines_before[files])
        return replace(cells, table=pa.table(columns), lines=lines)

    def _may_end_in_totals(self, cells: Cells, files: arrays.Ints) -> bool:
        """Whether one of several files might, given the number of each row's file."""
        assert cells.records is not None
        later_files = np.append(files, [-1] * totals.LAST_ROWS)[totals.LAST_ROWS :]
        has_word = totals.start_with(cells.records.filter(files != later_files), self.syntax)
        return bool(has_word.any() or len(totals.at_ends(cells.table, arrays.runs(files))))

    def _head(self, source: Source, count: int = _HEAD_ROWS) -> tuple[list[str], list[int]]:
        """Returns the first records that are neither skipped nor blank, and their lines."""
        texts: list[str] = []
        numbers: list[int] = []
        for line, data in self.stream(source, _HEAD_BYTES, growing=True):
            records, lines = self.records(source, TextBlock(data, self.syntax), line)
            wanted = (lines > self.options.skip_rows) & ~delimited.blank(records, self.syntax)
            texts += records.filter(wanted)[:count].to_pylist()
            numbers += lines[wanted][:count].tolist()
            if len(texts) >= count or (len(texts) >= _HEAD_ROWS and len(data) > _HEAD_BYTES):
                break
        return texts[:count], numbers[:count]

    def _rows(self, source: Source) -> tuple[list[str], list[int], list[Row]]:
        records, lines = self._head(source)
        text_block = TextBlock("".join(records).encode(), self.syntax)
        width = delimited.Grid(text_block).widths().max(initial=0)
        if width > MAX_COLUMNS + 1:
            raise DataError(f"{source.path} has {width:,} columns. The limit is {MAX_COLUMNS:,}.")
        return records, lines, csv_head.rows_of(text_block)

    def _count_titles(self, rows: Sequence[Row]) -> int:
        if self.options.header and self.columns and not self.options.names:
            wanted = set(map(folded, set(self.columns) - self.optional))
            for count, row in enumerate(rows):
                if wanted <= set(map(folded, row)):
                    return count
        count = csv_head.count_titles(rows)
        if self.options.header:
            return count
        # With no header, a first row with every separator is data, however few cells it fills.
        width = len(self.options.names or ())
        return next((index for index, row in enumerate(rows[:count]) if len(row) >= width), count)


def _names(header: Row) -> list[str]:
    """Returns the column names of a header.

    A column with no name is called by its position, as in `c3`, or `c3_` if that name is taken.
    """
    names = [tidy(cell) for cell in header]
    taken = set(map(folded, names))
    return [
        name or f"c{position}{'_' * (f'c{position}' in taken)}"
        for position, name in enumerate(names)
    ]


def _body(source: Source, header: str) -> bytes | None:
    """Returns a file's lines below the header, or None if its first line is not `header`."""
    data = Blob(source.path, 0, source.size).read().removeprefix(codecs.BOM_UTF8)
    if header:
        first_line, _, data = data.partition(b"\n")
        if first_line.removesuffix(b"\r") != header.encode():
            return None
    return data + b"\n" if data and not data.endswith(b"\n") else data


def _from_line(block: Block, line: int, syntax: Syntax) -> tuple[TextBlock, int]:
    """Returns the block's records that start on `line` or later, and the first one's line."""
    text_block = TextBlock(block.blob.read(), syntax)
    if line <= block.first_line:
        return text_block, block.first_line
    ends = text_block.record_ends()
    ends = ends[block.first_line + ends + 1 >= line]
    if not len(ends):
        return TextBlock(b"", syntax), line
    last = int(ends[0])
    return TextBlock(
        text_block.data[text_block.line_ends[last] :], syntax
    ), block.first_line + last + 1


def _repeats(records: pa.StringArray, header: str) -> arrays.Mask:
    """Tells which records repeat the header, as they do in files that were concatenated.

    A header of a single word is never matched, since that word could well be a value.
    """
    repeats = np.zeros(len(records), bool)
    if header and not header.isalnum():
        repeats = arrays.mask(pc.starts_with(records, header)).copy()
        repeats[repeats] = arrays.mask(
            pc.equal(pc.utf8_trim_whitespace(records.filter(repeats)), header)
        )
    return repeats
