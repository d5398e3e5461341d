"""Hashes a column's cells by what they mean, whatever type the column has.

A number counts as its exact decimal, a time as its seconds since 1970, and anything else as its
cleaned text. So `3`, `3.0` and `03` have one hash in a column of ints, of floats or of strings, and
no row moves when inference changes a type.
"""

import enum
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.input import parsing
from pipeline.rows import words
from pipeline.rows.hashing import Hashes
from transforms import kernels
from transforms.columns import arrays, dates, distinct
from transforms.columns.arrays import Ints, Mask
from transforms.columns.base import MISSING_INT, ColumnType
from transforms.columns.dates import MICROSECONDS
from transforms.columns.spelling import MISSING_MARKERS, Column

MISSING = np.uint64(2**63)
MAX_EXACT_FLOAT = 2.0**53
_DIGITS_OF_LARGE = len(str(2**53))

_FRACTION_MARK = np.uint64(0x5851F42D4C957F2D)
"""Mixed into a fraction's bits, so that they do not equal a whole number that a table may hold."""
_NUMBER_BYTES = 4
"""About what a number takes in a record. It sizes buckets and shards."""

_IS_IN_NUMBERS_AND_TIMES = np.isin(np.arange(256), list(b"0123456789.,+-' :TZUCGM"))
_ISO_DATE, _LONG_WHOLE_NUMBER = r"^\d{4}-\d\d($|-\d)", r"^(?:\+|(-))?0*(\d+)(?:\.0*)?$"
_COMPACT_DATES = {"%Y%m%d": 8, "%y%m%d": 6}
"""The formats whose cells are numbers too, with their digits."""
_MARKER_BYTES = max(map(len, MISSING_MARKERS))


class Kind(enum.IntEnum):
    """What a cell means. A time of whole seconds is a whole number."""

    MISSING, WHOLE_NUMBER, WORD, OTHER = range(4)


@dataclass(frozen=True)
class ValueHashes:
    """Two hashes for each cell. Both hashes of a whole number are the number itself.

    Attributes:
        meanings: Equal for cells that mean the same.
        exact: Also tells apart the strings `007` and `7`, and times that differ in nanoseconds.
        sizes: The bytes that each cell counts for.
    """

    meanings: Hashes
    exact: Hashes
    kinds: NDArray[np.int8]
    sizes: Ints

    def __getitem__(self, cells: slice | np.ndarray) -> "ValueHashes":
        return ValueHashes(*(column[cells] for column in vars(self).values()))

    def replaced(self, where: Mask, others: "ValueHashes") -> "ValueHashes":
        """Returns a copy in which `others` replace the cells for which `where` is true."""
        columns = [column.copy() for column in vars(self).values()]
        for column, replacement in zip(columns, vars(others).values(), strict=True):
            column[where] = replacement
        return ValueHashes(*columns)


def of_values(
    cleaned: pa.Array, kind: ColumnType, spelling: Column, *, folds_words: bool = True
) -> ValueHashes:
    """Hashes a parsed column.

    Args:
        spelling: Tells which strings are numbers or times.
        folds_words: Whether `Yes` is `yes` and `NA` is missing, as inference may decide.
    """
    if arrays.is_list(cleaned.type):
        items, bounds = arrays.unlisted(cleaned)
        return _of_lists(of_values(items, kind, spelling.item), bounds)
    if kind.is_file:
        return _of_words(cleaned)
    if kind.is_text:
        return of_text(cleaned, spelling, folds_words=folds_words)
    if kind.parser == "bool":
        answers = np.where(kind.missing(cleaned), 2, cleaned.to_numpy())
        bools = _of_words(pa.array(["false", "true", ""]))
        return bools[answers]
    if kind.is_time and spelling.format in _COMPACT_DATES:
        return _of_ints(_as_compact_dates(cleaned.to_numpy(), str(spelling.format)))
    if kind.is_time:
        return _of_times(cleaned.to_numpy())
    return _of_floats(cleaned.to_numpy()) if kind.is_fractional else _of_ints(cleaned.to_numpy())


def of_text(text: pa.StringArray, spelling: Column, *, folds_words: bool = True) -> ValueHashes:
    """Hashes cleaned strings, some of which may spell numbers or times."""
    hashes = as_written = _of_words(text)
    lengths = arrays.lengths_of(text)
    if folds_words:
        is_word = lengths <= words.MAX_BYTES
        short = text if is_word.all() else text.filter(is_word)
        folded = _folded(short, spelling)
        is_word[is_word] = is_changed = arrays.mask(pc.not_equal(folded, short))
        if is_changed.any():
            hashes = hashes.replaced(is_word, _of_words(folded.filter(is_changed)))
    may_be_number = lengths > 0
    if not (spelling.unit or any(spelling.formats)):
        may_be_number &= _has_only_letters_of_numbers(text)
    if may_be_number.any():
        is_number, numbers = _of_spelt_numbers(text.filter(may_be_number), spelling)
        may_be_number[may_be_number] = is_number
        hashes = hashes.replaced(may_be_number, numbers)
    return ValueHashes(hashes.meanings, as_written.exact, hashes.kinds, hashes.sizes)


def _has_only_letters_of_numbers(text: pa.StringArray) -> Mask:
    """Rules out most words cheaply. One id such as `e1234` would slow the parsing of all."""
    is_possible = np.empty(len(text), bool)
    kernels.hashes.find_numerals(*arrays.buffers_of(text), _IS_IN_NUMBERS_AND_TIMES, is_possible)
    return is_possible


def _folded(text: pa.StringArray, spelling: Column) -> pa.StringArray:
    folded = words.without_spelling(text)
    if spelling.missing is not None or arrays.lengths_of(folded).min(initial=99) > _MARKER_BYTES:
        return folded
    return pc.if_else(pc.is_in(folded, pc.ascii_lower(pa.array(MISSING_MARKERS))), "", folded)


def _of_spelt_numbers(text: pa.StringArray, spelling: Column) -> tuple[Mask, ValueHashes]:
    """Returns a mask of the strings that are numbers or times, and the hashes of those strings."""
    plain = spelling.changed(missing=(), replace={}, verbatim=None, wide=None).item
    floats = parsing.parse(text, plain.changed(type="float64")).values.to_numpy()
    is_number, hashes = np.isfinite(floats), _of_floats(floats)
    is_large = is_number & (np.abs(floats) >= MAX_EXACT_FLOAT)
    is_large &= arrays.lengths_of(text) >= _DIGITS_OF_LARGE  # The id `12e34` has no digit to lose.
    if is_large.any():
        large = _of_large_numbers(text.filter(is_large), floats[is_large], plain)
        hashes = hashes.replaced(is_large, large)
    has_pattern = any(spelling.formats) and spelling.format not in _COMPACT_DATES
    is_time = np.full(len(text), has_pattern)
    if not (has_pattern or is_number.all()):
        others = text.filter(~is_number)
        is_time[~is_number] = arrays.mask(pc.match_substring_regex(others, _ISO_DATE))
    if is_time.any():
        times = parsing.parse(text.filter(is_time), plain.changed(type="timestamp")).values
        is_time[is_time] = parsed = times.to_numpy() != MISSING_INT
        hashes = hashes.replaced(is_time, _of_times(times.to_numpy()[parsed]))
    is_number |= is_time
    return is_number, hashes[is_number]


def _of_large_numbers(
    text: pa.StringArray, floats: NDArray[np.float64], spelling: Column
) -> ValueHashes:
    """Hashes large whole numbers by their digits, since float64 would merge long ids."""
    hashes = _of_floats(floats)
    is_whole = arrays.mask(pc.match_substring_regex(text, _LONG_WHOLE_NUMBER))
    digits = pc.replace_substring_regex(text.filter(is_whole), _LONG_WHOLE_NUMBER, r"\1\2")
    long_numbers = _of_words(digits)
    long_numbers.kinds[:] = Kind.OTHER
    hashes = hashes.replaced(is_whole, long_numbers)
    ints = parsing.parse(text, spelling.changed(type="int")).values.to_numpy()
    return hashes.replaced(ints != MISSING_INT, _of_ints(ints[ints != MISSING_INT]))


def _of_words(text: pa.StringArray | pa.BinaryArray) -> ValueHashes:
    lengths = arrays.lengths_of(text).astype(np.int64)
    is_word = lengths > 0
    meanings, exact = (np.where(is_word, half, MISSING) for half in distinct.digests(text))
    kinds = np.where(is_word, Kind.WORD, Kind.MISSING).astype(np.int8)
    return ValueHashes(meanings, exact, kinds, np.where(is_word, lengths + 1, _NUMBER_BYTES))


def _of_ints(numbers: Ints) -> ValueHashes:
    bits = numbers.view(np.uint64)
    kinds = (bits != MISSING).view(np.int8)  # 0 is `Kind.MISSING`, 1 is `Kind.WHOLE_NUMBER`.
    return ValueHashes(bits, bits, kinds, np.broadcast_to(_NUMBER_BYTES, len(bits)))


def _of_floats(numbers: NDArray[np.float64]) -> ValueHashes:
    is_whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2.0**63)
    hashes = _of_ints(np.where(is_whole, numbers, MISSING_INT).astype(np.int64))
    is_fraction = ~(is_whole | np.isnan(numbers))
    if is_fraction.any():
        np.copyto(hashes.meanings, numbers.view(np.uint64) ^ _FRACTION_MARK, where=is_fraction)
        np.copyto(hashes.kinds, int(Kind.OTHER), where=is_fraction)
    return hashes


def _of_times(microseconds: Ints) -> ValueHashes:
    whole, fractions = np.divmod(microseconds, MICROSECONDS)
    seconds = np.where(microseconds == MISSING_INT, np.nan, whole + fractions / MICROSECONDS)
    hashes = _of_floats(seconds)
    return ValueHashes(hashes.meanings, microseconds.view(np.uint64), hashes.kinds, hashes.sizes)


def _as_compact_dates(microseconds: Ints, pattern: str) -> Ints:
    """Returns numbers such as 20240131, which is how the same cells hash in a column of ints."""
    is_missing = microseconds == MISSING_INT
    parts = dates.take_apart(np.where(is_missing, 0, microseconds) // MICROSECONDS)
    digits = parts["year"] * 10_000 + parts["month"] * 100 + parts["day"]
    return np.where(is_missing, MISSING_INT, digits % 10 ** _COMPACT_DATES[pattern])


def _of_lists(items: ValueHashes, bounds: Ints) -> ValueHashes:
    def of_each_list(hashes: Hashes) -> ValueHashes:
        return _of_words(arrays.cut(np.ascontiguousarray(hashes), bounds * hashes.itemsize))

    lists = of_each_list(items.meanings)
    exact = lists.exact if items.exact is items.meanings else of_each_list(items.exact).exact
    kinds = np.full(len(exact), Kind.OTHER, np.int8)
    return ValueHashes(lists.meanings, exact, kinds, 1 + arrays.sums_in_runs(items.sizes, bounds))
