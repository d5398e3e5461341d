"""Finds the rows of a table that hold the sums of the rows above them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.input.scanning import delimited
from pipeline.input.scanning.syntax import Syntax
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask

REASON = "holds the sums of the rows above it"
LAST_ROWS = 3
"""A row of totals is looked for among this many last rows, since notes may follow it."""

_WORD = r"(grand |sub-?)?(totals?|totale?|totaal|sum|summe|gesamt|итого|合计|合計)"
_NUMBER = r"^[^\pL\d]*\d[\d.,' ]*[^\pL\d]*$"
_MIN_SUMMANDS, _TOLERANCE = 5, 1e-4


def start_with_word(records: pa.StringArray, syntax: Syntax) -> Mask:
    """Tells in which records the first filled cell is a word such as "Total"."""
    separator = delimited.separator_pattern(syntax)
    pattern = rf'(?i)^({separator}|[\s"])*{_WORD}[:"\s]*{separator}'
    return arrays.mask(pc.match_substring_regex(records, pattern))


def in_block(
    table: pa.Table, records: pa.StringArray, syntax: Syntax, *, starts_file: bool
) -> tuple[Mask, Mask]:
    """Tells which rows are totals, and which row only says so.

    Rows that start with the word are totals if each has a sum. If several lack one, the word is a
    value like any other. A last row without the word is a total if all its numbers are sums.
    """
    is_total, no_rows = np.zeros(len(table), bool), np.zeros(len(table), bool)
    if start_with_word(records[-LAST_ROWS:], syntax).any():
        has_word = start_with_word(records, syntax)
        if _have_a_sum(table, has_word, starts_file=starts_file).all():
            return has_word, no_rows
        return no_rows, has_word if has_word.sum() == 1 else no_rows
    if starts_file and len(table):
        is_total[-1:] = end_in_sums(table, np.array([0, len(table)]))
    return is_total, no_rows


def end_in_sums(table: pa.Table, bounds: Ints) -> Mask:
    """Tells, for each run of rows, whether every number in its last row is its column's sum.

    A sum must exceed each of several summands, since small numbers add up by chance.
    """
    last_rows, is_possible = bounds[1:] - 1, np.diff(bounds) > _MIN_SUMMANDS
    is_proven = np.zeros(len(last_rows), bool)
    for column in table.columns:
        if not is_possible.any():
            break
        is_number = arrays.mask(pc.match_substring_regex(column.take(last_rows), _NUMBER))
        if not (is_number & is_possible).any():
            continue
        is_sum = np.zeros(len(last_rows), bool)
        for numbers in _readings(column):
            stated, numbers[last_rows] = numbers[last_rows], 0
            matches = _are_close(stated, np.add.reduceat(numbers, bounds[:-1]))
            is_largest = np.abs(stated) > np.maximum.reduceat(np.abs(numbers), bounds[:-1])
            has_several = arrays.sums_in_runs(numbers != 0, bounds) >= _MIN_SUMMANDS
            is_sum, is_proven = is_sum | matches, is_proven | (matches & is_largest & has_several)
        is_possible &= is_sum | ~is_number
    return is_possible & is_proven


def _have_a_sum(table: pa.Table, is_candidate: Mask, *, starts_file: bool) -> Mask:
    """Tells which candidates have the sum of all rows above, or of those since the last candidate.

    A later block lacks some of the rows above, so a larger number passes there.
    """
    has_sum = np.zeros(is_candidate.sum(), bool)
    for numbers in (reading for column in table.columns for reading in _readings(column)):
        stated, above = numbers[is_candidate], np.where(is_candidate, 0, numbers).cumsum()
        above = above[is_candidate]
        matches = _are_close(stated, above) | _are_close(stated, np.diff(above, prepend=0))
        if not starts_file:
            matches[[0, -1]] |= np.abs(stated[[0, -1]]) > np.abs(above[[0, -1]])
        has_sum |= matches & (stated != 0)
    return has_sum


def _readings(cells: pa.ChunkedArray) -> Iterator[NDArray[np.float64]]:
    """Yields a column's numbers with a decimal point, and then with a comma. Other text is 0."""
    try:
        yield np.nan_to_num(pc.if_else(pc.equal(cells, ""), "0", cells).cast("float64").to_numpy())
    except pa.ArrowInvalid:
        for mark in ".,":
            bare = pc.replace_substring_regex(cells, rf"[^-\d{mark}\pL]", "")
            bare = pc.replace_substring(bare, ",", ".")
            is_number = pc.match_substring_regex(bare, r"^-?\d{1,30}(\.\d*)?$")
            yield pc.if_else(is_number, bare, "0").cast("float64").to_numpy().copy()


def _are_close(stated: NDArray[np.float64], sums: NDArray[np.float64]) -> Mask:
    return np.isclose(stated, sums, rtol=_TOLERANCE, atol=0)
