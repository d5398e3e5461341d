"""Excel workbooks. A sheet is read as the CSV that it would be saved as, titles and all."""

import contextlib
import copy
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
from pipeline.input.scanning import delimited
from pipeline.input.scanning.syntax import Syntax
from pipeline.input.sources import Source
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.runtime.storage import archives
from transforms.options import suggest

MAX_UNPACKED_BYTES = 2**30
_TOO_LARGE = "Save the sheet as CSV."
_ROWS_AT_ONCE, _MAX_PADDED_WIDTH = 64, 256

_END_OF_ROW, _BREAK_IN_CELL = "\x1e", "\x1f"
"""XML can hold neither character. Line breaks in cells are replaced, so that row 3 is line 3."""


@dataclass(frozen=True)
class Workbook(Csv):
    """One sheet of each file. A formula gives the value that was saved with it."""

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
            names = [sheet.title for sheet in _filled_sheets(book)]
        if len(names) < 2:
            return header
        warning = (
            f"Only the sheet {names[0]!r} of {source.path} was read, and not"
            f" {', '.join(map(repr, names[1:6]))}. To choose one, set"
            f" {advice.setting('input', {'sheet': names[0]})}."
        )
        return replace(header, findings=(*header.findings, Finding("other_sheets", warning)))

    def read(self, block: Block) -> Iterator[Cells]:
        for cells in super().read(block):
            columns = [pc.replace_substring(column, _BREAK_IN_CELL, "\n") for column in cells.table]
            yield replace(cells, table=pa.table(columns, cells.table.column_names))

    def decoded(self, source: Source, sizes: Iterator[int]) -> Iterator[bytes]:
        with _opened(source) as book:
            rows, total = _rows(self._sheet(source, book)), 0
            while text := _as_csv(rows, next(sizes)):
                total += len(text)
                if total > MAX_UNPACKED_BYTES:  # Many cells can share one long string.
                    raise DataError(f"{source.path} holds over 1 GiB of text. {_TOO_LARGE}")
                yield text.encode()

    def _sheet(self, source: Source, book: Any) -> Any:
        sheets, wanted = {sheet.title: sheet for sheet in book.worksheets}, self.options.sheet
        if wanted is None:
            return [*_filled_sheets(book), *book.worksheets][0]
        if wanted not in sheets:
            raise ConfigError(
                f"input.sheet: {source.path} has no sheet {wanted!r}. {suggest(wanted, sheets)}"
            )
        return sheets[wanted]


@contextlib.contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles and charts.
    if source.compression:
        raise DataError(f"{source.path} must be decompressed first: a workbook is read by seeking.")
    with source.open() as file:
        try:
            archives.check_size(zipfile.ZipFile(file), source.path, MAX_UNPACKED_BYTES, _TOO_LARGE)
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
    counts = (sum(cell is not None for cell in row) for row in _rows(sheet))
    return list(itertools.islice(filter(None, counts), _ROWS_AT_ONCE))


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Yields the values of each row.

    Some programs state too small a size for a sheet. So the stated size only says how far to pad
    the rows, and never cuts them.
    """
    width = min(sheet.max_column or 0, _MAX_PADDED_WIDTH)
    unbounded = copy.copy(sheet)
    unbounded.reset_dimensions()
    # openpyxl pads a row up to its last cell, which may be an empty one 16,000 columns away.
    unbounded._get_row = lambda cells, *options: sheet._get_row(
        [cell for cell in cells if cell["value"] is not None], *options
    )
    for row in unbounded.iter_rows(values_only=True):
        yield [*row, *[None] * (width - len(row))]


def _as_csv(rows: Iterator[list[Any]], size: int) -> str:
    """Returns the next rows as CSV of at least `size` characters, or fewer at the sheet's end."""
    text = io.StringIO(newline="")
    writer = csv.writer(text, lineterminator=_END_OF_ROW)
    while text.tell() < size and (batch := list(itertools.islice(rows, _ROWS_AT_ONCE))):
        writer.writerows(batch)
    one_line = text.getvalue().replace("\r\n", "\n").replace("\r", "\n")
    return one_line.replace("\n", _BREAK_IN_CELL).replace(_END_OF_ROW, "\n")
