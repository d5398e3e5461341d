"""Gives the rows of a workbook's sheet as a spreadsheet program shows them."""

import collections
import datetime
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Row = list[Any]

UNSAVED = "\x1d"
"""Stands for a formula that was saved without its value. XML cannot hold this character."""

FIRST_ROWS = 64
"""How many rows are searched for a sheet's header."""

_MAX_PADDED_WIDTH = 256
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
_SCANNED_BYTES, _LONGEST_MERGE = 2**20, 64


@dataclass(frozen=True)
class _Merge:
    """A range of merged cells. Rows and columns count from 0."""

    rows: range
    columns: range


def shown_rows(sheet: Any, *, has_header: bool) -> Iterator[Row]:
    """Yields one row for each of a sheet's rows, with merged cells filled and one header row."""
    merges = _merges(sheet)
    rows = _filled(stored_rows(sheet), merges)
    first_rows = list(itertools.islice(rows, FIRST_ROWS))
    if has_header:
        _flatten_header(first_rows, merges)
    return itertools.chain(first_rows, rows)


def stored_rows(sheet: Any) -> Iterator[Row]:
    """Yields the values of each row. A merged range has its value in its first cell alone.

    Some programs state too small a size for a sheet. So the stated size only says how far to pad
    the rows, and never cuts them.
    """
    from openpyxl.worksheet import _reader

    class Parser(_reader.WorkSheetParser):
        """openpyxl's public rows tell no unsaved formula, and are padded to 16,000 cells."""

        def parse_cell(self, element: Any) -> dict[str, Any]:
            cell = super().parse_cell(element)
            is_empty = cell["value"] is None and element.get("t") != "str"
            if is_empty and element.find(_reader.FORMULA_TAG) is not None:
                cell["value"] = UNSAVED
            return cell

    book, width, next_number = sheet.parent, min(sheet.max_column or 0, _MAX_PADDED_WIDTH), 1
    digits_of = functools.cache(functools.partial(_padded_digits, sheet))
    with sheet._get_source() as xml:
        parser = Parser(
            xml,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for number, cells in parser.parse():
            yield from ([None] * width for _ in range(next_number, number))
            filled = [cell for cell in cells if cell["value"] is not None]
            row: Row = [None] * max([width, *(cell["column"] for cell in filled)])
            for cell in filled:
                row[cell["column"] - 1] = _shown(cell["value"], digits_of(cell["style_id"]))
            yield row
            next_number = number + 1


def _padded_digits(sheet: Any, style: int) -> int:
    """Returns 5 for a style whose number format is `00000`, and 0 if the style does not pad."""
    from openpyxl.cell.read_only import ReadOnlyCell

    pattern = ReadOnlyCell(sheet, 1, 1, None, style_id=style).number_format if style else ""
    return len(pattern) if re.fullmatch("00+", pattern) else 0


def _shown(value: Any, digits: int) -> Any:
    """Returns a padded number with its zeros, and a duration or a time of day as seconds."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return f"{value:0{digits}}" if digits and type(value) is int else value


def _merges(sheet: Any) -> dict[int, list[_Merge]]:
    """Returns the merged ranges by their first row.

    A sheet lists them after its last row. Searching its bytes saves parsing every row twice.
    """
    from openpyxl.utils import range_boundaries

    references: set[bytes] = set()
    with sheet._get_source() as xml:
        data = b""
        while more := xml.read(_SCANNED_BYTES):
            data = data[-_LONGEST_MERGE:] + more
            references.update(_MERGE.findall(data))
    merges = collections.defaultdict(list)
    for reference in sorted(references):
        left, top, right, bottom = range_boundaries(reference.decode())
        merges[top - 1].append(_Merge(range(top - 1, bottom), range(left - 1, right)))
    return merges


def _filled(rows: Iterable[Row], merges: dict[int, list[_Merge]]) -> Iterator[Row]:
    """Copies a merged range's value into its other cells.

    Text is copied only downwards, since text that spans columns is a title or a heading.
    """
    open_merges: list[tuple[_Merge, Any]] = []
    for index, row in enumerate(rows):
        open_merges = [(merge, value) for merge, value in open_merges if index in merge.rows]
        open_merges += [(merge, _at(row, merge.columns[0])) for merge in merges.get(index, ())]
        for merge, value in open_merges:
            columns = merge.columns[:1] if isinstance(value, str) else merge.columns
            if value is not None:
                row += [None] * (columns.stop - len(row))
                row[columns.start : columns.stop] = [value] * len(columns)
        yield row


def _flatten_header(rows: list[Row], merges: dict[int, list[_Merge]]) -> None:
    """Makes one header of a row of merged headings and the row of names below it.

    The names get their heading as a prefix if they repeat, as `vans` does under `Morning` and
    `Evening`.
    """
    index = next((index for index, row in enumerate(rows[:-1]) if len(_values(row)) > 1), None)
    if index is None:
        return
    upper, lower = rows[index : index + 2]
    headings = [
        merge.columns
        for merge in merges.get(index, ())
        if len(_values(lower[merge.columns.start : merge.columns.stop])) > 1
        and len(merge.rows) == 1
    ]
    names = _values(lower)
    if not headings or not all(isinstance(name, str) for name in names):
        return
    header = [name or above for above, name in itertools.zip_longest(upper, lower)]
    if len(set(names)) < len(names):
        for columns in headings:
            for column in (column for column in columns if _at(lower, column)):
                header[column] = f"{_at(upper, columns[0]) or ''} {lower[column]}".strip()
    rows[index : index + 2] = [[], header]


def _values(row: Row) -> Row:
    return [value for value in row if value is not None]


def _at(row: Row, column: int) -> Any:
    return row[column] if column < len(row) else None
