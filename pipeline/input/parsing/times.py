"""Timestamps, as microseconds since 1970."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input.parsing import numbers
from pipeline.input.parsing.parsed import Parsed
from pipeline.input.parsing.strings import present
from pipeline.input.parsing.units import PER_SECOND
from transforms.columns import arrays, dates
from transforms.columns.arrays import Ints, Mask
from transforms.columns.base import MISSING_INT
from transforms.columns.dates import MICROSECONDS
from transforms.columns.spelling import (
    SERIAL_OF_1970,
    SERIAL_OF_YEAR_10000,
    Column,
    has_short_year,
    states_utc,
)
from transforms.columns.zones import UTC, zone_named

_OFFSET = r"(?P<offset>Z|UTC|GMT|[+-]\d\d?(?::?\d\d)?)"
_ISO_OFFSET = rf"\d[T ][\d:.,]+\s*{_OFFSET}$|\d (?P<name>UTC|GMT)$"
_PATTERN_OFFSET = r"(?P<offset>\dZ\b|UTC|GMT|[+-]\d\d:?\d\d\b)(?:[^+-]*)$"
_PAST_MICROSECONDS = r"([.,:]\d{6})(?:\d+)"
_MAX_SECONDS = 2**63 // MICROSECONDS - dates.DAY


def timestamps(cells: pa.Array, column: Column) -> Parsed:
    """Parses dates and times, or counts of seconds or milliseconds since 1970."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(cells.type):
        return _from_typed(cells, column)
    if column.format == "excel":
        return _from_serial_days(cells, column)
    if column.format in ("epoch", "epoch_ms") or (arrays.is_numeric(cells) and not column.format):
        return _from_counts(cells, column)
    return _from_text(present(cells, column), column)


def _from_typed(cells: pa.TimestampArray, column: Column) -> Parsed:
    counts = cells.cast(pa.int64()).fill_null(0).to_numpy()
    seconds, ticks = np.divmod(counts, PER_SECOND[cells.type.unit])
    fractions, nanoseconds = np.divmod(ticks * (10**9 // PER_SECOND[cells.type.unit]), 1000)
    too_far = np.abs(seconds) > _MAX_SECONDS
    instants = _on_clock(seconds * MICROSECONDS + fractions, not cells.type.tz, column)
    return Parsed(
        _or_missing(instants, arrays.mask(cells.is_valid()) & ~too_far),
        {"is too far from 1970 to be counted in microseconds": too_far},
        zones=frozenset([_zone_name(cells.type.tz or "")]),
        nanoseconds=nanoseconds if nanoseconds.any() else None,
    )


def _from_counts(cells: pa.Array, column: Column) -> Parsed:
    counted, unit = numbers.ints(cells, column), "ms" if column.format == "epoch_ms" else "s"
    counts = counted.values.to_numpy()
    seconds = counts // PER_SECOND[unit]
    is_time = (seconds >= dates.YEAR_1) & (seconds <= dates.END_OF_YEAR_9999)
    fault = f"is not a whole number of {unit} since 1970. See the column's `format`"
    faulty = counted.faulty | (~is_time & (counts != MISSING_INT))
    microseconds = counts * (MICROSECONDS // PER_SECOND[unit])
    return Parsed(_or_missing(microseconds, is_time), {fault: faulty})


def _from_serial_days(cells: pa.Array, column: Column) -> Parsed:
    """Reads days since 30 December 1899. Their fractions are good to about a millisecond."""
    parsed = numbers.float64s(cells, column)
    days = parsed.values.to_numpy()
    is_date = (days >= 0) & (days < SERIAL_OF_YEAR_10000)
    milliseconds = np.round((np.where(is_date, days, 0) - SERIAL_OF_1970) * 86_400_000)
    instants = _on_clock(milliseconds.astype(np.int64) * 1000, True, column)
    fault = "is not a spreadsheet's count of days. See the column's `format`"
    faulty = parsed.faulty | ~(is_date | np.isnan(days))
    return Parsed(_or_missing(instants, is_date), {fault: faulty})


def _from_text(text: pa.StringArray, column: Column) -> Parsed:
    """Parses each distinct cell once, in the first of the column's formats that reads it."""
    encoded = text.fill_null("").dictionary_encode()
    distinct, rows = encoded.dictionary, encoded.indices.to_numpy()
    instants, nanoseconds = np.full(len(distinct), MISSING_INT), np.zeros(len(distinct), np.int64)
    zones: set[str] = set()
    for pattern in column.formats:
        is_unread = instants == MISSING_INT
        parsed = _in_format(distinct.filter(is_unread), pattern, column)
        instants[is_unread], zones = parsed.values.to_numpy(), zones | parsed.zones
        nanoseconds[is_unread] = 0 if parsed.nanoseconds is None else parsed.nanoseconds
    forms = " or ".join(pattern or "YYYY-MM-DD" for pattern in column.formats)
    fault = f"is not a date of the form {forms}. See the column's `format`"
    return Parsed(
        pa.array(instants[rows]),
        {fault: arrays.mask(text.is_valid()) & (instants == MISSING_INT)[rows]},
        zones=frozenset(zones),
        nanoseconds=nanoseconds[rows] if nanoseconds.any() else None,
    )


def _in_format(text: pa.StringArray, pattern: str | None, column: Column) -> Parsed:
    text, nanoseconds = _cut_to_microseconds(text, pattern)
    counts, offsets = _by_pandas(text, pattern), _offsets(text, pattern)
    is_time = counts != MISSING_INT
    if column.first_year and has_short_year(pattern):
        counts = np.where(is_time, dates.in_century(counts, column.first_year), counts)
    instants = _on_clock(counts, arrays.lengths_of(offsets) == 0, column)
    zones = frozenset(map(_zone_name, offsets.filter(is_time).unique().to_pylist()))
    return Parsed(_or_missing(instants, is_time), zones=zones, nanoseconds=nanoseconds)


def _cut_to_microseconds(
    text: pa.StringArray, pattern: str | None
) -> tuple[pa.StringArray, Ints | None]:
    """Returns the text with at most six decimals of a second, and the nanoseconds cut off.

    A seventh digit in one cell would make pandas count all cells in nanoseconds, and that count
    overflows in the year 2262.
    """
    has_fractions = not pattern or "%f" in pattern
    if not (has_fractions and pc.any(pc.match_substring_regex(text, _PAST_MICROSECONDS)).as_py()):
        return text, None
    extra_digits = pc.struct_field(pc.extract_regex(text, r"[.,:]\d{6}(?P<digits>\d{1,3})"), 0)
    nanoseconds = pc.ascii_rpad(extra_digits.fill_null(""), 3, "0").cast(pa.int64()).to_numpy()
    return pc.replace_substring_regex(text, _PAST_MICROSECONDS, r"\1"), nanoseconds


def _by_pandas(text: pa.StringArray, pattern: str | None) -> Ints:
    """Returns microseconds since 1970. A time with no offset is read as UTC.

    Arrow's strptime is not used, because it reads 29 February 2023 as 1 March.
    """
    # Pandas would read "now" and "today", and take -200 for a year.
    dated = pc.if_else(pc.match_substring_regex(text, r"\d" if pattern else r"^\d"), text, "")
    if not pattern:
        dated = pc.replace_substring_regex(dated, " (UTC|GMT)$", "")
    times = pd.to_datetime(
        dated.to_pandas(), format=pattern or "ISO8601", errors="coerce", utc=True
    )
    return times.dt.as_unit("us").astype(np.int64).to_numpy()


def _offsets(text: pa.StringArray, pattern: str | None) -> pa.StringArray:
    """Returns the offset that each time states, as it is written, or ""."""
    no_offsets = pa.repeat("", len(text))
    if pattern and "%z" not in pattern:
        return pa.repeat(UTC, len(text)) if states_utc(pattern) else no_offsets
    matches = pc.extract_regex(text, _PATTERN_OFFSET if pattern else _ISO_OFFSET)
    return pc.coalesce(pc.binary_join_element_wise(*matches.flatten(), ""), no_offsets)


def _zone_name(written: str) -> str:
    """Spells `Z`, `+0530` or the zone of a typed column as a column's `zone` does."""
    if not written.startswith(("+", "-")):
        return UTC if written.endswith(("Z", "UTC", "GMT")) else written
    digits = written[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return f"{written[0]}{hours:02}:{minutes:02}" if hours or minutes else UTC


def _on_clock(counts: Ints, is_local: Mask | bool, column: Column) -> Ints:
    """Converts the local times, which state no offset, from the column's zone to UTC."""
    if not column.zone:
        return counts
    return np.where(is_local, zone_named(column.zone).parsed_instants(counts), counts)


def _or_missing(instants: Ints, is_time: Mask) -> pa.Int64Array:
    return pa.array(np.where(is_time, instants, MISSING_INT))
