"""Timestamps, as whole seconds since 1970 in UTC."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import Column
from pipeline.formats.parsing import numbers
from pipeline.formats.parsing.parsed import Parsed
from pipeline.formats.parsing.strings import present
from transforms import arrays
from transforms.column_types.base import MISSING_INT

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def timestamps(cells: pa.Array, column: Column) -> Parsed:
    """Parses dates and times, or counts of seconds or milliseconds since 1970."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(cells.type):
        return Parsed(_seconds(cells.cast(pa.int64()).fill_null(MISSING_INT), cells.type.unit))
    if column.format in ("epoch", "epoch_ms") or (arrays.is_numeric(cells) and not column.format):
        counted = numbers.ints(cells, column)
        unit = "ms" if column.format == "epoch_ms" else "s"
        fault = f"is not a whole number of {unit} since 1970. See the column's `format`"
        return Parsed(_seconds(counted.values, unit), {fault: counted.faulty})
    text = present(cells, column)
    values = _from_text(text, column.format)
    fault = f"is not a date of the form {column.format or 'YYYY-MM-DD'}. See the column's `format`"
    return Parsed(
        values, {fault: arrays.mask(text.is_valid()) & (values.to_numpy() == MISSING_INT)}
    )


def _from_text(text: pa.StringArray, pattern: str | None) -> pa.Int64Array:
    """Uses pandas, because Arrow's strptime makes 1 March of 29 February 2023."""
    encoded = text.dictionary_encode()
    # Pandas would read "now" and "today".
    dated = pc.if_else(pc.match_substring_regex(encoded.dictionary, r"\d"), encoded.dictionary, "")
    times = pd.to_datetime(
        dated.to_pandas(), format=pattern or "ISO8601", errors="coerce", utc=True
    )
    seconds = _seconds(pa.array(times.astype(np.int64)), times.dt.unit)
    return seconds.take(encoded.indices).fill_null(MISSING_INT)


def _seconds(counts: pa.Int64Array, unit: str) -> pa.Int64Array:
    values = counts.to_numpy()
    return pa.array(np.where(values == MISSING_INT, values, values // _PER_SECOND[unit]))
