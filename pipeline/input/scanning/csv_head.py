"""Finds a CSV file's header, and the title rows above the header."""

import collections
import contextlib
import csv
import re
import tempfile
from collections.abc import Sequence

import numpy as np

from pipeline.input import sql
from pipeline.input.scanning.delimited import Grid
from pipeline.input.scanning.syntax import TextBlock
from pipeline.rows.column_names import folded
from transforms.columns.spelling import MISSING_MARKERS

Row = list[str]

_VALUE = re.compile(r"[-+]?[\d.,:/ T-]*\d[\d.,:/ TZ-]*(e[-+]?\d+)?", re.IGNORECASE)
_FEW_ROWS = 2
_SENTENCE_ENDS = (".", "!", "?", "\N{IDEOGRAPHIC FULL STOP}")
_MARKERS = {folded(marker) for marker in MISSING_MARKERS}


def _sniffs_header(rows: Sequence[Row]) -> bool:
    """Returns DuckDB's guess at whether the first row is a header."""
    import duckdb

    with (
        tempfile.NamedTemporaryFile("w", encoding="utf-8") as file,
        sql.connection() as database,
    ):
        csv.writer(file, lineterminator="\n").writerows(rows)
        file.flush()
        with contextlib.suppress(duckdb.Error):
            return database.execute(
                "SELECT HasHeader FROM sniff_csv(?, null_padding = true, strict_mode = false,"
                """ parallel = false, delim = ',', quote = '"', escape = '"', comment = '')""",
                [file.name],
            ).fetchall()[0][0]
    return False


def rows_of(block: TextBlock) -> list[Row]:
    """Returns the trimmed cells of a few records of any widths."""
    grid = Grid(block)
    widths = grid.widths()
    rows: list[Row] = [[] for _ in widths]
    for width in np.unique(widths).tolist():
        table, fits = grid.table(width, len(widths))
        cells = zip(*table.to_pydict().values(), strict=True)
        for position, row in zip(np.flatnonzero(fits), cells, strict=True):
            rows[position] = [cell.strip() for cell in row]
    return rows


def extent(row: Row) -> int:
    """Returns how many cells a row has, up to its last filled one."""
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


def count_titles(rows: Sequence[Row]) -> int:
    """Counts the title rows: the first rows that fill too few cells to be a header or data."""
    usual = collections.Counter(map(extent, rows[len(rows) // 3 :])).most_common(1)[0][0]
    for count, row in enumerate(rows):
        filled = extent(row)
        if filled >= usual or (filled > 1 and 2 * filled > usual) or _VALUE.fullmatch(row[0]):
            return count
    return 0


def has_header(rows: Sequence[Row], named: Sequence[str]) -> bool:
    """Whether the first row is a header.

    The config's names and the cells decide where they can. Otherwise DuckDB's sniffer does, which
    goes by types alone.
    """
    first, rest = rows[0], rows[1:]
    if {folded(name) for name in named} & {folded(cell) for cell in first}:
        return True
    columns = [[row[index] for row in rest if index < len(row)] for index in range(len(first))]
    words = [
        (cell, cells_below)
        for cell, cells_below in zip(first, columns, strict=True)
        if folded(cell) not in _MARKERS and not _VALUE.fullmatch(cell)
    ]
    if any(_holds_values(cells_below) for _, cells_below in words):
        return True
    if not words or all(cells_below.count(cell) > 1 for cell, cells_below in words[:1]):
        return False
    is_common_value = any(2 * below.count(cell) > len(below) > _FEW_ROWS for cell, below in words)
    if is_common_value or _is_sentence_like(*words[0]):
        return False
    years = [cell for cell in first if re.fullmatch(r"(19|20)\d\d", cell)]
    if len(words) + len(set(years)) == extent(first):
        return True
    return _sniffs_header([[cell.replace("\r", "\n") for cell in row] for row in rows])


def has_row_names(header: Row, rows: Sequence[Row]) -> bool:
    """Whether each row starts with a unique name that the header has no cell for, as in R."""
    is_longer = all(len(row) == len(header) + 1 for row in rows)
    ends_filled = sum(extent(row) == len(row) for row in rows) > len(rows) / 2
    return is_longer and ends_filled and len({row[0] for row in rows}) == len(rows) > 1


def _is_sentence_like(first: str, others: Sequence[str]) -> bool:
    """Whether a first cell ends as a sentence does, and so do most cells below it."""
    ending_alike = sum(cell.endswith(_SENTENCE_ENDS) for cell in others)
    return (
        first.endswith(_SENTENCE_ENDS)
        and not first.endswith("?")
        and 2 * ending_alike > len(others) > _FEW_ROWS
    )


def _holds_values(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if folded(cell) not in _MARKERS]
    return 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in filled) > len(filled)
