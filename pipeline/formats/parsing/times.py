"""Timestamps, as whole seconds since 1970 in UTC, and the nanoseconds that those leave out."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import Column
from pipeline.formats.parsing import numbers
from pipeline.formats.parsing.parsed import Parsed
from pipeline.formats.parsing.strings import present
from pipeline.formats.parsing.units import PER_SECOND
from transforms import arrays, dates
from transforms.arrays import Ints, Mask
from transforms.column_types.base import MISSING_INT

SERIAL_OF_1970, SERIAL_OF_YEAR_10000 = 25_569, 2_958_466
UTC_SUFFIX = r" (UTC|GMT)$"


@dataclass(frozen=True)
class _Ticks:
    """Times as counts of some unit since 1970."""

    counts: Ints
    unit: str
    faults: dict[str, Mask] = field(default_factory=dict)


def timestamps(cells: pa.Array, column: Column) -> Parsed:
    """Parses dates and times, or counts of seconds or milliseconds since 1970."""
    ticks = _ticks(cells, column)
    seconds = ticks.counts // PER_SECOND[ticks.unit]
    return Parsed(
        pa.array(np.where(ticks.counts == MISSING_INT, MISSING_INT, seconds)), ticks.faults
    )


def nanoseconds(cells: pa.Array, column: Column) -> pa.Int64Array:
    """Returns how far past its whole second each time is."""
    ticks = _ticks(cells, column)
    per_second = PER_SECOND[ticks.unit]
    past = ticks.counts % per_second * (PER_SECOND["ns"] // per_second)
    return pa.array(np.where(ticks.counts == MISSING_INT, 0, past))


def _ticks(cells: pa.Array, column: Column) -> _Ticks:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(cells.type):
        return _Ticks(cells.cast(pa.int64()).fill_null(MISSING_INT).to_numpy(), cells.type.unit)
    if column.format == "excel":
        return _from_serial_days(cells, column)
    if column.format in ("epoch", "epoch_ms") or (arrays.is_numeric(cells) and not column.format):
        counted = numbers.ints(cells, column)
        unit = "ms" if column.format == "epoch_ms" else "s"
        fault = f"is not a whole number of {unit} since 1970. See the column's `format`"
        counts = counted.values.to_numpy()
        is_too_late = counts // PER_SECOND[unit] > dates.END_OF_YEAR_9999
        return _Ticks(counts, unit, {fault: counted.faulty | is_too_late})
    return _from_text(present(cells, column), column.format)


def _from_serial_days(cells: pa.Array, column: Column) -> _Ticks:
    """Reads days since 30 December 1899. Their fractions are good to about a millisecond."""
    parsed = numbers.wide_floats(cells, column)
    days = parsed.values.to_numpy()
    is_date = (days >= 0) & (days < SERIAL_OF_YEAR_10000)
    counts = np.round((np.where(is_date, days, 0) - SERIAL_OF_1970) * 86_400_000).astype(np.int64)
    faulty = parsed.faulty | ~(is_date | np.isnan(days))
    fault = "is not a spreadsheet's count of days. See the column's `format`"
    return _Ticks(np.where(is_date, counts, MISSING_INT), "ms", {fault: faulty})


def _from_text(text: pa.StringArray, pattern: str | None) -> _Ticks:
    """Uses pandas, because Arrow's strptime makes 1 March of 29 February 2023."""
    encoded = text.dictionary_encode()
    # Pandas would read "now" and "today", and take -200 for a year.
    is_dated = pc.match_substring_regex(encoded.dictionary, r"\d" if pattern else r"^\d")
    dated = pc.if_else(is_dated, encoded.dictionary, "")
    if not pattern:
        dated = pc.replace_substring_regex(dated, UTC_SUFFIX, "")
    times = pd.to_datetime(
        dated.to_pandas(), format=pattern or "ISO8601", errors="coerce", utc=True
    )
    counts = (
        pa.array(times.astype(np.int64)).take(encoded.indices).fill_null(MISSING_INT).to_numpy()
    )
    fault = f"is not a date of the form {pattern or 'YYYY-MM-DD'}. See the column's `format`"
    unreadable = arrays.mask(text.is_valid()) & (counts == MISSING_INT)
    return _Ticks(counts, times.dt.unit, {fault: unreadable})
