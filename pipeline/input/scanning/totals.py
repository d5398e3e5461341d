"""Finds the rows of a table that hold the sums of its other rows."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.input.scanning import delimited
from pipeline.input.scanning.syntax import Syntax
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask

_Numbers = NDArray[np.float64]

REASON = "holds the totals of other rows"
LAST_ROWS = 3
"""A row of totals is looked for among this many last rows, since notes may follow it."""

_WORD = r"(grand |sub-?)?(totals?|totale?|totaal|sum|summe|gesamt|итого|合计|合計)"
_PHRASE = rf"([\pL\d .&-]+ )?({_WORD}|average|mean)( [\pL\d .&-]+)?"
_NUMBER = r"^[^\pL\d]*\d[\d.,' ]*[^\pL\d]*$"
_MIN_SUMMANDS, _TOLERANCE = 5, 1e-4
_MEAN_TOLERANCE = 0.01


def start_with(records: pa.StringArray, syntax: Syntax, words: str = _PHRASE) -> Mask:
    """Tells in which records the first filled cell is a phrase such as "East Total"."""
    separator = delimited.separator_pattern(syntax)
    pattern = rf'(?i)^({separator}|[\s"])*{words}[:"\s]*{separator}'
    return arrays.mask(pc.match_substring_regex(records, pattern))


def in_block(
    table: pa.Table, records: pa.StringArray, syntax: Syntax, *, starts_file: bool
) -> tuple[Mask, Mask]:
    """Tells which rows are totals, and which row only says so.

    Rows that start with such a phrase are totals if each has a sum. If several lack one, the phrase
    is a value like any other. Without the phrase, all of a row's numbers must be sums.
    """
    is_total, only_says_so = np.zeros((2, len(table)), bool)
    for words in _PHRASE, _WORD:
        if start_with(records[-LAST_ROWS:], syntax, words).any():
            says_so = start_with(records, syntax, words)
            if _have_a_sum(table, says_so, starts_file=starts_file).all():
                return says_so, only_says_so
            if words == _WORD and says_so.sum() == 1:
                return is_total, says_so
    if starts_file and len(table):
        is_total[at_ends(table, np.array([0, len(table)]))] = True
    return is_total, only_says_so


def at_ends(table: pa.Table, bounds: Ints) -> Ints:
    """Returns the first and last rows of each run whose numbers are the sums of its other rows."""
    firsts = bounds[:-1]
    lasts = (np.maximum(bounds[1:] - back, firsts) for back in range(1, LAST_ROWS + 1))
    readings = functools.cache(lambda position: list(_readings(table.column(position))))
    return np.concatenate(
        [rows[_hold_sums(table, readings, bounds, rows)] for rows in (firsts, *lasts)]
    )


def _hold_sums(
    table: pa.Table, readings_of: Callable[[int], list[_Numbers]], bounds: Ints, rows: Ints
) -> Mask:
    """Tells, for one row of each run, whether each of its numbers is the sum of the run's others.

    A sum must exceed each of several summands, since small numbers add up by chance.
    """
    is_possible, is_proven = np.diff(bounds) > _MIN_SUMMANDS, np.zeros(len(rows), bool)
    for position, column in enumerate(table.columns):
        if not is_possible.any():
            break
        is_number = arrays.mask(pc.match_substring_regex(column.take(rows), _NUMBER))
        is_sum = np.zeros(len(rows), bool)
        for numbers in readings_of(position) if (is_number & is_possible).any() else ():
            stated, others = numbers[rows], numbers.copy()
            others[rows] = 0
            matches = _are_close(stated, np.add.reduceat(others, bounds[:-1]))
            is_largest = np.abs(stated) > np.maximum.reduceat(np.abs(others), bounds[:-1])
            has_several = arrays.sums_in_runs(others != 0, bounds) >= _MIN_SUMMANDS
            is_sum, is_proven = is_sum | matches, is_proven | (matches & is_largest & has_several)
        is_possible &= is_sum | ~is_number
    return is_possible & is_proven


def _have_a_sum(table: pa.Table, is_candidate: Mask, *, starts_file: bool) -> Mask:
    """Tells which candidates have the sum or the mean of all rows above, or a subtotal.

    A later block lacks some of the rows above, so a larger number passes there.
    """
    has_sum, rows_above = np.zeros(is_candidate.sum(), bool), (~is_candidate).cumsum()[is_candidate]
    for numbers in (reading for column in table.columns for reading in _readings(column)):
        stated, above = numbers[is_candidate], np.where(is_candidate, 0, numbers).cumsum()
        above = above[is_candidate]
        since_last = np.diff(above, prepend=0)
        matches = _are_close(stated, above) | _are_close(stated, since_last)
        follows_total = (np.diff(rows_above, prepend=-1) == 0) & (rows_above >= _MIN_SUMMANDS)
        matches |= follows_total & np.isclose(stated * rows_above, above, rtol=_MEAN_TOLERANCE)
        if not starts_file:
            matches[[0, -1]] |= np.abs(stated[[0, -1]]) > np.abs(above[[0, -1]])
        has_sum |= matches & (stated != 0)
    return has_sum


def _readings(cells: pa.ChunkedArray) -> Iterator[_Numbers]:
    """Yields a column's numbers with a decimal point, and then with a comma. Other text is 0."""
    try:
        yield np.nan_to_num(pc.if_else(pc.equal(cells, ""), "0", cells).cast("float64").to_numpy())
    except pa.ArrowInvalid:
        for mark in ".,":
            bare = pc.replace_substring_regex(cells, rf"[^-\d{mark}\pL]", "")
            bare = pc.replace_substring(bare, ",", ".")
            is_number = pc.match_substring_regex(bare, r"^-?\d{1,30}(\.\d*)?$")
            yield pc.if_else(is_number, bare, "0").cast("float64").to_numpy().copy()


def _are_close(stated: _Numbers, sums: _Numbers) -> Mask:
    return np.isclose(stated, sums, rtol=_TOLERANCE, atol=0)
