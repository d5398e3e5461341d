"""Floats, whole numbers and bools."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.input.parsing import units
from pipeline.input.parsing.parsed import Parsed
from pipeline.input.parsing.strings import present, without_empty
from transforms.columns import arrays, decimals
from transforms.columns.arrays import Mask
from transforms.columns.base import MISSING_INT
from transforms.columns.spelling import (
    FALSE,
    TRUE,
    Column,
    missing_numbers,
    number_marks,
    number_pattern,
)

_NOT_A_NUMBER = (
    "is not a number. See the column's `missing`, `decimal`, `thousands` and `unit`, or set its"
    " type to string"
)


def floats(cells: pa.Array, column: Column) -> Parsed:
    """Parses float64. A number that no record could hold as float32 is a fault."""
    if cells.type == pa.float32():  # A typed 0.1 is the 0.1 that a text file would have.
        cells = pa.array(decimals.parsed_as_written(cells.to_numpy(zero_copy_only=False)))
    parsed = float64s(cells, column)
    values = parsed.values.to_numpy() + 0.0  # The sum makes -0.0 into 0.0.
    with np.errstate(over="ignore"):
        too_large = np.isinf(values.astype(np.float32)) & np.isfinite(values)
    values[np.isnan(values) | too_large] = np.nan
    return Parsed(pa.array(values), {**parsed.faults, "is beyond float32's range": too_large})


def float64s(cells: pa.Array, column: Column) -> Parsed:
    """Parses float64."""
    values, unreadable = _as_float64(*units.bare(cells, column))
    return Parsed(pa.array(values), {_not_a_number_fault(column): unreadable})


def ints(cells: pa.Array, column: Column) -> Parsed:
    """Parses int64 exactly, also past the whole numbers that float64 holds."""
    cells, column = units.bare(cells, column)
    as_floats, unreadable = _as_float64(cells, column)
    fractional = np.isfinite(as_floats) & (as_floats != np.floor(as_floats))
    exact = (np.abs(as_floats) < 2**53) & ~fractional
    values = np.where(exact, as_floats, MISSING_INT).astype(np.int64)
    large = np.abs(as_floats) >= 2**53
    if large.any():
        values[large] = _large_ints(_text(cells.filter(large), column))
    faults = {
        _NOT_A_NUMBER: unreadable,
        "is not a whole number. Set the column's type to float": fractional,
        "does not fit int64. Set the column's type to string": large & (values == MISSING_INT),
    }
    return Parsed(pa.array(values), faults)


def bools(cells: pa.Array, column: Column) -> Parsed:
    """Parses the usual spellings of true and false as 1 and 0."""
    if pa.types.is_boolean(cells.type):
        return Parsed(cells.cast(pa.int64()).fill_null(MISSING_INT))
    text = pc.ascii_lower(present(cells, column))
    true, false = (arrays.mask(pc.is_in(text, pa.array(words))) for words in (TRUE, FALSE))
    values = np.where(true | false, true, MISSING_INT)
    neither = arrays.mask(text.is_valid()) & ~true & ~false
    return Parsed(pa.array(values), {"is neither true nor false": neither})


def _not_a_number_fault(column: Column) -> str:
    if column.unit == "%":
        return "is not a number with a percent sign, which the column's `unit` calls for"
    return _NOT_A_NUMBER


def _readable(cells: pa.Array, column: Column) -> tuple[pa.Array, Mask]:
    """Returns cells that cast to float64, and a mask of the cells that are not numbers.

    Missing and unreadable cells become null.
    """
    all_false = np.zeros(len(cells), bool)
    numeric, unmarked = arrays.is_numeric(cells), not column.missing and not column.replace
    if numeric and unmarked:
        return cells, all_false
    if numeric or (column.decimal != "," and not column.thousands):
        if unmarked:
            with contextlib.suppress(pa.ArrowInvalid):  # Most columns hold no marker but "".
                return without_empty(cells).cast(pa.float64()), all_false
        with contextlib.suppress(pa.ArrowInvalid):
            return present(cells, column).cast(pa.float64()), all_false
    text = present(cells, column)
    unreadable = arrays.mask(pc.invert(pc.match_substring_regex(text, number_pattern(column))))
    return _text(arrays.nullified(cells, unreadable), column), unreadable


def _as_float64(cells: pa.Array, column: Column) -> tuple[NDArray[np.float64], Mask]:
    """Returns the values, with NaN for missing ones, and a mask of the cells that are not numbers.

    A numeric marker is missing however it is spelt: -200 also matches `-200.0` and `-200,0`.
    """
    numbers, unreadable = _readable(cells, column)
    values = numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    markers = missing_numbers(column)
    return (np.where(np.isin(values, markers), np.nan, values) if markers else values), unreadable


def _text(cells: pa.Array, column: Column) -> pa.StringArray:
    decimal, thousands = number_marks(column)
    text = pc.replace_substring(present(cells, column), "\u2212", "-")
    if thousands:
        text = pc.replace_substring_regex(text, thousands, "")
    return pc.replace_substring(text, decimal, ".")


def _large_ints(text: pa.StringArray) -> NDArray[np.int64]:
    """Reads numbers that float64 would round."""
    digits = pc.if_else(pc.match_substring_regex(text, r"^[+-]?\d{1,30}(\.0*)?$"), text, None)
    exact = digits.cast(pa.decimal128(38, 0))
    fits = pc.less_equal(pc.abs(exact), pa.scalar(2**63 - 1, exact.type))
    return pc.if_else(fits, exact, None).cast(pa.int64()).fill_null(MISSING_INT).to_numpy()
