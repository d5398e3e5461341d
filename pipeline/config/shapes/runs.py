"""Rows that have been brought together by key, and the records that a shape makes of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.splits.base import PAST
from pipeline.errors import DataError
from pipeline.rows.row_index import line_of
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask


@dataclass(frozen=True)
class Runs:
    """Rows in order. Each run between two bounds is one group or series.

    Attributes:
        index: The row index of the rows.
        keys: The rows' sort keys, as `pipeline.prepare.reading.parse.sort_keys` gives them.
        gaps: The rows that come after an absent step of their series.
        is_unlabelled: The rows that have no label of their own.
    """

    values: pa.Table
    index: pa.Table
    keys: pa.Table
    bounds: Ints
    gaps: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    is_unlabelled: Mask | None = None

    def taken(self, rows: Ints) -> "Runs":
        """Returns some rows, given by positions that never fall."""
        bounds = np.unique(rows.searchsorted(self.bounds))
        return Runs(self.values.take(rows), self.index.take(rows), self.keys.take(rows), bounds)

    @property
    def stretch_firsts(self) -> Ints:
        """For each row, the position of the first row of its run after any gap."""
        bounds = np.union1d(self.bounds, self.gaps)
        return np.repeat(bounds[:-1], np.diff(bounds))

    @property
    def firsts(self) -> Ints:
        """For each row, the position of the first row of its run."""
        return np.repeat(self.bounds[:-1], np.diff(self.bounds))

    @property
    def is_past(self) -> Mask:
        """Tells which rows come from the files of `past`."""
        return arrays.mask(pc.equal(self.index["split"], PAST))

    def check_constant(self, values: pa.Array | pa.ChunkedArray, complaint: str) -> None:
        """Raises a DataError, which ends in `complaint`, if values differ within a run."""
        differs = arrays.mask(pc.not_equal(values, values.take(self.firsts)))
        if differs.any():
            row = int(differs.argmax())
            rows = self.describe(self.firsts[row], row)
            raise DataError(f"{rows} are in one group, but {complaint}")

    def describe(self, *rows: int) -> str:
        """Names some rows by their lines, files and key, as the subject of a sentence."""
        places = sorted(
            (self.index["origin"][row].as_py(), self.keys["file"][row].as_py()) for row in rows
        )
        if len({file for _, file in places}) == 1:
            lines = " and ".join(f"line {line_of(origin)}" for origin, _ in places)
            where = f"{lines} of {places[0][1]}"
        else:
            where = " and ".join(f"line {line_of(origin)} of {file}" for origin, file in places)
        return f"The rows of {where}{key_of(self.keys, rows[0])}"


@dataclass(frozen=True)
class Spans:
    """Ranges of rows that become records. Record `i` has the rows `starts[i]:stops[i]`.

    Attributes:
        index: Columns of the records' row index: `origin` and `split`.
        warning: The warning to give if some rows are in no record.
        is_past: Which rows count as the past if they are in no record. By default those of `past`.
    """

    starts: Ints
    stops: Ints
    index: Mapping[str, Any]
    warning: str
    is_past: Mask | None = None

    @property
    def own_rows(self) -> Ints:
        """For each record, how many of its rows are in no earlier record."""
        return np.minimum(self.stops - self.starts, np.diff(self.stops, prepend=0))


def order_in(keys: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Returns the sort keys that order the rows within a run."""
    return {name: keys[name] for name in keys.column_names if name.startswith("order")}


def key_of(keys: pa.Table, row: int) -> str:
    """Returns a row's key for a message, as in ` (user = 7)`, or "" if rows have no key."""
    if "key" not in keys.column_names:
        return ""
    key = keys["key"][row].as_py()
    return f" ({', '.join(f'{name} = {repr(value)[:80]}' for name, value in key.items())})"
