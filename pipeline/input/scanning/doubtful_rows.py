"""Finds records of a CSV file that are well formed, and yet are probably not one row of data."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.checks import error_for
from pipeline.errors import DataError
from pipeline.input.scanning import delimited
from pipeline.input.scanning.syntax import Syntax
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask


def on_totals(
    path: str, records: pa.StringArray, lines: Ints, is_total: Mask, only_says_so: Mask
) -> Iterator[Finding]:
    """Yields a mend for the last row of totals, and a stop for a row that only looks like one."""
    for row in np.flatnonzero(is_total)[-1:]:
        text = records[row].as_py().strip()[:80]
        yield Finding("total_row", f"Line {lines[row]} of {path} is rejected as totals: {text!r}.")
    for row in np.flatnonzero(only_says_so):
        text = records[row].as_py().strip()[:80]
        yield Finding(
            "doubtful_total",
            f"Line {lines[row]} of {path} looks like a row of totals, but has no sum of the rows"
            f" above it: {text!r}. Unless it is data, remove it.",
        )


def on_short_header(path: str, names: list[str], header: str, first_row: str) -> Finding:
    """Returns the finding on a header that is one cell short, above rows with unique first cells.

    R writes row names in that way, and puts them and the header in quotes.
    """
    if header.startswith('"') and first_row.startswith('"'):
        return Finding(
            "row_names",
            f"The header of {path} is one cell short, so each row's first cell is taken for its"
            " name, as R writes them. If it is not, list all under `input.names`.",
        )
    unnamed = {"first": ["c0", *names], "last": [*names, f"c{len(names)}"]}
    return Finding(
        "short_header",
        f"The header of {path} has {len(names)} cells, and its rows have {len(names) + 1}.",
        {
            f"If the {place} column has no name": advice.setting(
                "input", {"header": True, "names": all_names}
            )
            for place, all_names in unnamed.items()
        },
    )


def in_cells(
    path: str, records: pa.StringArray, lines: Ints, syntax: Syntax, width: int
) -> Iterator[Finding]:
    """Yields a stop if most records of several lines would be whole rows without their quotes.

    That happens where a file does not quote, and a sentence in it starts with a quotation mark.
    """
    trimmed = pc.utf8_rtrim(records, "\r\n")
    has_breaks = arrays.mask(pc.match_substring(trimmed, "\n"))
    if width < 2 or not has_breaks.any():
        return
    inner_lines, bounds = arrays.unlisted(pc.split_pattern(trimmed.filter(has_breaks), "\n"))
    separators = pc.count_substring_regex(inner_lines, delimited.separator_pattern(syntax))
    is_row = separators.to_numpy() == width - 1
    is_blank = arrays.mask(pc.match_substring_regex(inner_lines, r"^\s*$"))
    holds_rows = np.logical_and.reduceat(is_row | is_blank, bounds[:-1])
    if holds_rows.mean() > 0.5:
        yield Finding(
            "rows_in_cell",
            f"A quote on line {lines[has_breaks][holds_rows][0]} of {path} opens a cell of several"
            f" lines, each of which has the {width} cells of a row. Those rows would become one.",
            _without_quotes(),
        )


def stray_quote(path: str, line: int, predicate: str) -> DataError:
    """Returns the error for a quote after which no row could be trusted."""
    message = f"{path}, line {line}: a quote {predicate}. Close it, if it is meant to open a cell."
    return error_for([Finding("stray_quote", message, _without_quotes(), is_passable=False)])


def _without_quotes() -> dict[str, str]:
    return {"If quotes are ordinary characters": advice.setting("input", {"quote": None})}
