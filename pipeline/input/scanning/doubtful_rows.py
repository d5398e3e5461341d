"""Finds records of a CSV file that are well formed, and yet are probably not one row of data."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input.scanning import delimited
from pipeline.input.scanning.syntax import Syntax
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from transforms.columns import arrays
from transforms.columns.arrays import Ints


def totals(path: str, records: pa.StringArray, lines: Ints, syntax: Syntax) -> Iterator[Finding]:
    """Yields a finding for each record that starts with a word such as "Total"."""
    separator = delimited.separator_pattern(syntax)
    word = r"(grand |sub-?)?(totals?|totale?|sum|summe|gesamt)"
    pattern = re.compile(rf'(?i)({separator}|[\s"])*{word}[:"\s]*{separator}')
    for record, line in zip(records.to_pylist(), lines, strict=True):
        if pattern.match(record):
            yield Finding(
                "total_row",
                f"Line {line} of {path} looks like a row of totals:"
                f" {record.strip()[:80]!r}. If it is, remove it or add a filter.",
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
            {"If quotes are ordinary characters": advice.setting("input", {"quote": None})},
        )
