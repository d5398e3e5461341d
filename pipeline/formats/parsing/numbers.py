"""Floats, whole numbers and bools."""

import contextlib
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.config.input import Column
from pipeline.formats.parsing import units
from pipeline.formats.parsing.parsed import Parsed
from pipeline.formats.parsing.strings import present, without_empty
from transforms import arrays
from transforms.arrays import Mask
from transforms.column_types.base import MISSING_INT

_NOT_A_NUMBER = (
    "is not a number. See the column's `missing`, `decimal`, `thousands` and `unit`, or set its"
    " type to string"
)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
TRUE, FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")


def floats(cells: pa.Array, column: Column) -> Parsed:
    """Parses float32. A number beyond its range is a fault."""
    wide, unreadable = _as_float64(*units.bare(cells, column))
    with np.errstate(over="ignore"):
        values = wide.astype(np.float32) + np.float32(0)  # The sum makes -0.0 into 0.0.
    too_large = np.isinf(values) & np.isfinite(wide)
    values[np.isnan(values) | too_large] = np.nan
    faults = {_no_number(column): unreadable, "is beyond float32's range": too_large}
    return Parsed(pa.array(values), faults, _rounding_warnings(wide, values))


def wide_floats(cells: pa.Array, column: Column) -> Parsed:
    """Parses float64."""
    wide, unreadable = _as_float64(*units.bare(cells, column))
    return Parsed(pa.array(wide), {_no_number(column): unreadable})


def unrounded(cells: pa.Array, column: Column) -> pa.Array:
    """Returns floats as the file has them. A typed float32 stands for its shortest decimal."""
    if cells.type in (pa.float32(), pa.bool_()):
        cells = cells.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    values = wide_floats(cells, column).values.to_numpy()
    return pa.array(np.where(np.isnan(values), np.nan, values + 0.0))


def ints(cells: pa.Array, column: Column) -> Parsed:
    """Parses int64 exactly, also past the whole numbers that float64 holds."""
    cells, column = units.bare(cells, column)
    wide, unreadable = _as_float64(cells, column)
    fractional = np.isfinite(wide) & (wide != np.floor(wide))
    exact = (np.abs(wide) < 2**53) & ~fractional
    values = np.where(exact, wide, MISSING_INT).astype(np.int64)
    large = np.abs(wide) >= 2**53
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


def _no_number(column: Column) -> str:
    if column.unit == "%":
        return "is not a number with a percent sign, which the column's `unit` calls for"
    return _NOT_A_NUMBER


def _readable(cells: pa.Array, column: Column) -> tuple[pa.Array, Mask]:
    """Returns what casts to float64, with nulls for the rest, and which cells are no numbers."""
    none = np.zeros(len(cells), bool)
    numeric, unmarked = arrays.is_numeric(cells), not column.missing and not column.replace
    if numeric and unmarked:
        return cells, none
    if numeric or (column.decimal != "," and not column.thousands):
        if unmarked:
            with contextlib.suppress(pa.ArrowInvalid):  # Most columns hold no marker but "".
                return without_empty(cells).cast(pa.float64()), none
        with contextlib.suppress(pa.ArrowInvalid):
            return present(cells, column).cast(pa.float64()), none
    text = present(cells, column)
    unreadable = arrays.mask(pc.invert(pc.match_substring_regex(text, pattern(column))))
    return _text(arrays.nullified(cells, unreadable), column), unreadable


def _as_float64(cells: pa.Array, column: Column) -> tuple[NDArray[np.float64], Mask]:
    """Returns the values, with NaN for the missing, and which cells are no numbers.

    A marker such as -200 is missing however it is spelt: `-200.0` and `-200,0` are too.
    """
    numbers, unreadable = _readable(cells, column)
    values = numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    markers = missing_numbers(column)
    return (np.where(np.isin(values, markers), np.nan, values) if markers else values), unreadable


def missing_numbers(column: Column) -> list[float]:
    """Returns the numbers among a column's markers of a missing value."""
    return [float(one) for one in column.missing or () if _PLAIN_NUMBER.fullmatch(one)]


def marks(column: Column) -> tuple[str, str | None]:
    """Returns the decimal mark, and a pattern for the thousands mark."""
    decimal = column.decimal or ("," if column.thousands == "." else ".")
    if column.thousands is None:
        return decimal, None
    spellings = {" ": "[ \u00a0\u202f]", "'": "['\u2019]"}
    return decimal, spellings.get(column.thousands, re.escape(column.thousands))


def pattern(column: Column) -> str:
    """Matches what Arrow casts to a float, spelt with the column's marks."""
    decimal, thousands = marks(column)
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)" if thousands else r"\d+"
    number = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?"
    return rf"(?i)^[+\-\x{{2212}}]?({number}|inf|infinity|nan(\(\w*\))?)$"


def _text(cells: pa.Array, column: Column) -> pa.StringArray:
    decimal, thousands = marks(column)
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


def _rounding_warnings(wide: NDArray[np.float64], values: NDArray[np.float32]) -> tuple[str, ...]:
    """A sample has chance neighbours in any dense column, so a few merges are let pass."""
    wide, values = wide[:8192], values[:8192]
    if np.array_equal(wide, values, equal_nan=True):
        return ()
    if _count_distinct(values) >= 0.995 * _count_distinct(wide):
        return ()
    return ("has distinct values that float32 merges. Use the type int, or float64 with `keep`.",)


def _count_distinct(values: NDArray[np.floating]) -> int:
    """All NaNs count as one. This is several times faster than `np.unique`."""
    ordered = np.sort(values)
    return 1 + int(np.count_nonzero((ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])))
