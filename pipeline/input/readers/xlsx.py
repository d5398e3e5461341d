"""Excel workbooks. A sheet is read as the CSV that it would be saved as, titles and all."""

import contextlib
import csv
import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import Input
from pipeline.errors import ConfigError, DataError
from pipeline.input.readers.base import SAMPLE_BYTES, Block, Cells
from pipeline.input.readers.csv import Csv, Header
from pipeline.input.scanning import csv_head, delimited, sheets
from pipeline.input.scanning.syntax import Syntax
from pipeline.input.sources import Source
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.rows.column_names import folded
from pipeline.runtime.storage import archives
from transforms.options import as_list, suggest

MAX_UNPACKED_BYTES = 2**30
_TOO_LARGE = "Save the sheet as CSV."
_ROWS_AT_ONCE = 64
_STRICT_NAMESPACE = b"purl.oclc.org/ooxml"

_END_OF_ROW, _BREAK_IN_CELL = "\x1e", "\x1f"
"""XML can hold neither character. Line breaks in cells are replaced, so that row 3 is line 3."""


@dataclass(frozen=True)
class Workbook(Csv):
    """The first table of each file, or the sheets that are named.

    A formula gives the value that was saved with it.
    """

    suffixes = (".xlsx", ".xlsm")
    is_compressed = writes_numbers = True
    sample_reach = SAMPLE_BYTES

    @property
    def syntax(self) -> Syntax:
        return delimited.syntax_of(",", '"')

    def seekable(self, source: Source) -> bool:
        return False

    def sniff(self, source: Source, named: Sequence[str]) -> Input:
        if self.options.decimal == "," or self.options.thousands == ".":
            raise ConfigError(
                "input: a workbook stores numbers, and not how they are written. Give `decimal`"
                " and `thousands` only to"
                " those `columns` that hold numbers as text."
            )
        return super().sniff(source, named)

    def delimiter(self, source: Source) -> None:
        return None

    def least_cells(self, named: int) -> int:
        """Returns 0, since a sheet need not store the empty cells at the end of a row."""
        return 0

    def header(self, source: Source) -> Header:
        header = super().header(source)
        if self.options.sheet:
            return header
        with _opened(source) as book:
            findings = tuple(_unread_sheets(source, _filled_sheets(book)))
        return replace(header, findings=(*header.findings, *findings))

    def read(self, block: Block) -> Iterator[Cells]:
        for cells in super().read(block):
            columns, findings = {}, list(cells.findings)
            for name, column in zip(cells.table.column_names, cells.table, strict=True):
                is_unsaved = pc.equal(column, sheets.UNSAVED)
                if pc.any(is_unsaved).as_py():
                    findings.append(_unsaved_formulas(block.source, name))
                    column = pc.if_else(is_unsaved, "", column)
                columns[name] = pc.replace_substring(column, _BREAK_IN_CELL, "\n")
            yield replace(cells, table=pa.table(columns), findings=tuple(findings))

    def decoded(self, source: Source, sizes: Iterator[int]) -> Iterator[bytes]:
        with _opened(source) as book:
            rows, total = self._sheet_rows(source, book), 0
            while text := _as_csv(rows, next(sizes)):
                total += len(text)
                if total > MAX_UNPACKED_BYTES:  # Many cells can share one long string.
                    raise DataError(f"{source.path} holds over 1 GiB of text. {_TOO_LARGE}")
                yield text.encode()

    def _sheet_rows(self, source: Source, book: Any) -> Iterator[sheets.Row]:
        """Yields the rows of the chosen sheets, with the titles and header of the first alone."""
        first, *others = self._sheets(source, book)
        has_header = self.options.header is not False and not self.options.skip_rows
        yield from sheets.shown_rows(first, has_header=has_header)
        for sheet in others:
            skipped = self.options.skip_rows
            if self.options.header is not False:
                skipped, names = _header_of(sheet, skipped)
                if names != _header_of(first, self.options.skip_rows)[1]:
                    raise DataError(
                        f"The sheets {first.title!r} and {sheet.title!r} of {source.path} have"
                        " different headers. Give them the same columns in the same order."
                    )
            yield from itertools.islice(
                sheets.shown_rows(sheet, has_header=has_header), skipped, None
            )

    def _sheets(self, source: Source, book: Any) -> list[Any]:
        if not self.options.sheet:
            return [*_filled_sheets(book), *book.worksheets][:1]
        by_name = {sheet.title: sheet for sheet in book.worksheets}
        wanted = dict.fromkeys(as_list(self.options.sheet))
        for name in wanted:
            if name not in by_name:
                raise ConfigError(
                    f"input.sheet: {source.path} has no sheet {name!r}. {suggest(name, by_name)}"
                )
        return [by_name[name] for name in wanted]


@contextlib.contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles and charts.
    if source.compression:
        raise DataError(f"{source.path} must be decompressed first: a workbook is read by seeking.")
    with source.open() as file:
        try:
            archive = zipfile.ZipFile(file)
            archives.check_size(archive, source.path, MAX_UNPACKED_BYTES, _TOO_LARGE)
            if _STRICT_NAMESPACE in archive.read("_rels/.rels"):
                raise DataError(
                    f"{source.path} is a Strict Open XML spreadsheet. Save it as an Excel workbook."
                )
            yield openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        except (zipfile.BadZipFile, LookupError, SyntaxError, TypeError, ValueError) as error:
            raise DataError(
                f"{source.path} is damaged, has a password, or is no .xlsx workbook: {error}."
            ) from None


def _filled_sheets(book: Any) -> list[Any]:
    """Returns the visible sheets that have cells. Sheets with only a few notes come last."""
    visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    widths = {sheet: _first_widths(sheet) for sheet in visible}
    filled = [sheet for sheet in widths if widths[sheet]]
    return sorted(filled, key=lambda sheet: sum(width > 1 for width in widths[sheet]) < 2)


def _first_widths(sheet: Any) -> list[int]:
    """Returns how many cells are filled in each of the first rows that are not empty."""
    counts = (sum(cell is not None for cell in row) for row in sheets.stored_rows(sheet))
    return list(itertools.islice(filter(None, counts), sheets.FIRST_ROWS))


def _header_of(sheet: Any, skipped: int = 0) -> tuple[int, list[str]]:
    """Returns the number of a sheet's header row, and the folded names in that row."""
    rows = enumerate(sheets.shown_rows(sheet, has_header=not skipped), 1)
    texts = (
        (number, ["" if value is None else folded(str(value)) for value in row])
        for number, row in itertools.islice(rows, skipped, None)
    )
    filled = list(itertools.islice((pair for pair in texts if any(pair[1])), sheets.FIRST_ROWS))
    if not filled:
        return 0, []
    number, names = filled[csv_head.count_titles([row for _, row in filled])]
    return number, names[: csv_head.extent(names)]


def _unread_sheets(source: Source, filled: Sequence[Any]) -> Iterator[Finding]:
    """Yields a stop if other sheets continue the first one's table, and otherwise a note."""
    if len(filled) < 2:
        return
    first, *others = (sheet.title for sheet in filled)
    headers = {sheet.title: _header_of(sheet)[1] for sheet in filled}
    only_first = advice.setting("input", {"sheet": first})
    if alike := [name for name in others if headers[name] == headers[first]]:
        yield Finding(
            "unread_sheets",
            f"The sheets {advice.listed([first, *alike])} of {source.path} have one header, and"
            " `input.sheet` does not say which to read.",
            {
                "If they are parts of one table": advice.setting(
                    "input", {"sheet": [first, *alike]}
                ),
                "If the first is all the data": only_first,
            },
        )
    else:
        yield Finding(
            "other_sheets",
            f"Only the sheet {first!r} of {source.path} was read, and not"
            f" {advice.listed(others)}. To choose one, set {only_first}.",
        )


def _unsaved_formulas(source: Source, column: str) -> Finding:
    return Finding(
        "unsaved_formulas",
        f"Column {column!r} of {source.path} has formulas that were saved without their values."
        " Open the workbook in a spreadsheet program, and save it again.",
        columns=(column,),
    )


def _as_csv(rows: Iterator[list[Any]], size: int) -> str:
    """Returns the next rows as CSV of at least `size` characters, or fewer at the sheet's end."""
    text = io.StringIO(newline="")
    writer = csv.writer(text, lineterminator=_END_OF_ROW)
    while text.tell() < size and (batch := list(itertools.islice(rows, _ROWS_AT_ONCE))):
        writer.writerows(batch)
    one_line = text.getvalue().replace("_x000D_", "\r").replace("\r\n", "\n").replace("\r", "\n")
    return one_line.replace("\n", _BREAK_IN_CELL).replace(_END_OF_ROW, "\n")
