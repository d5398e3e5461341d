"""Floats, whole numbers and bools, as `pipeline.input.parsing.numbers` reads them."""

from transforms.columns import spelling
from transforms.columns.base import MISSING_INT
from transforms.columns.spelling import Column
from transforms.columns.tensors import MAX_NUMBER_LENGTH
from transforms.lazy import Tensor, tf
from transforms.parse.text import ParsedTensor, is_any, present


def float64s(cells: Tensor, column: Column) -> ParsedTensor:
    """Returns float64 with NaN for a missing value."""
    text, faulty = _plain_text(cells, column)
    values = tf.strings.to_number(tf.where(faulty | (text == ""), "nan", text), tf.float64)
    markers = tf.constant(spelling.missing_numbers(column), tf.float64)
    is_marker = tf.reduce_any(values[:, None] == markers, axis=1)
    return ParsedTensor(tf.where(is_marker, tf.constant(float("nan"), tf.float64), values), faulty)


def floats(cells: Tensor, column: Column) -> ParsedTensor:
    """Parses float64. A number that no record could hold as float32 is a fault."""
    values, faulty = float64s(cells, column)
    too_large = tf.math.is_inf(tf.cast(values, tf.float32)) & tf.math.is_finite(values)
    return ParsedTensor(tf.where(values == 0, tf.zeros_like(values), values), faulty | too_large)


def ints(cells: Tensor, column: Column) -> ParsedTensor:
    """Parses int64 exactly."""
    wide, faulty = float64s(cells, column)
    is_small, is_large = tf.abs(wide) < 2.0**53, tf.abs(wide) >= 2.0**53
    small = tf.cast(tf.where(is_small, wide, tf.zeros_like(wide)), tf.int64)
    large, fits = large_ints(_plain_text(cells, column).values)
    values = tf.where(is_small, small, tf.where(is_large, large, MISSING_INT))
    return ParsedTensor(values, faulty | (is_small & (wide != tf.floor(wide))) | (is_large & ~fits))


def bools(cells: Tensor, column: Column) -> ParsedTensor:
    """Parses the usual spellings of true and false as 1 and 0."""
    text = tf.strings.lower(present(cells, column))
    true, false = is_any(text, spelling.TRUE), is_any(text, spelling.FALSE)
    values = tf.where(true | false, tf.cast(true, tf.int64), MISSING_INT)
    return ParsedTensor(values, (text != "") & ~true & ~false)


def _plain_text(cells: Tensor, column: Column) -> ParsedTensor:
    """Returns the text of each number, with no unit and no marks but a decimal point."""
    text = present(cells, column)
    if column.unit:
        text = present(_without_unit(text, column.unit), column.changed(replace={}))
    faulty = (text != "") & ~tf.strings.regex_full_match(text, spelling.number_pattern(column))
    decimal, thousands = spelling.number_marks(column)
    rewrites = {"\u2212": "-", r"\(.*": "", **({thousands: ""} if thousands else {})}
    for old, new in (rewrites | {f"[{decimal}]": "."}).items():
        text = tf.strings.regex_replace(text, old, new)
    return ParsedTensor(text, faulty | (tf.strings.length(text) > MAX_NUMBER_LENGTH))


def _without_unit(text: Tensor, unit: str) -> Tensor:
    number = text
    for place in spelling.unit_patterns(unit):
        number = tf.strings.regex_replace(number, place, r"\1")
    has_unit = number != text
    number = tf.strings.regex_replace(number, spelling.LOSS, r"-\1")
    if unit == "%":
        is_clear = has_unit | tf.strings.regex_full_match(text, spelling.ZERO)
        number = tf.where(text == "", "", number + tf.where(is_clear, "e-2", "%"))
    return tf.where(number == "", text, number)


def large_ints(text: Tensor) -> tuple[Tensor, Tensor]:
    """Reads numbers that float64 would round, in two halves that cannot overflow.

    Returns the numbers, and which strings are whole numbers of ten or more digits that fit int64.
    """
    halves = r"[+-]?0*(\d{1,10})(\d{9})(?:\.0*)?"
    has_halves = tf.strings.regex_full_match(text, halves)
    digits = tf.where(has_halves, text, "0" * 10)
    high, low = (
        tf.strings.to_number(tf.strings.regex_replace(digits, f"^{halves}$", group), tf.int64)
        for group in (r"\1", r"\2")
    )
    most_high, most_low = divmod(2**63 - 1, 10**9)
    fits = has_halves & ((high < most_high) | ((high == most_high) & (low <= most_low)))
    size = tf.where(fits, high, 0) * 10**9 + low
    return tf.where(tf.strings.regex_full_match(text, "-.*"), -size, size), fits
