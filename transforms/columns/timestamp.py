"""Dates and times."""

from datetime import datetime, timedelta
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms.columns.arrays import Mask
from transforms.columns.base import MISSING_INT, NAN, ColumnType, Constant
from transforms.columns.dates import MICROSECONDS
from transforms.columns.numbers import Int
from transforms.columns.zones import zone_named
from transforms.lazy import Tensor, tf


def microseconds_of(moment: datetime, zone: str | None = None) -> int:
    """Returns the microseconds since 1970. `zone` applies only if the moment has no offset."""
    local = (moment.replace(tzinfo=None) - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    offset = moment.utcoffset()
    if offset is None:
        return int(zone_named(zone).parsed_instants(np.array([local]))[0])
    return local - offset // timedelta(microseconds=1)


class Timestamp(Int):
    """An instant, whose raw tensor holds whole seconds since 1970. Ops see seconds too."""

    name = "timestamp"
    parser = "time"
    default_op: ClassVar = {"op": "calendar", "cyclic": True}

    @property
    def wide(self) -> ColumnType:
        return WideTimestamp()

    def constant(self, given: Constant, zone: str | None = None) -> Constant:
        """Takes seconds, or ISO 8601."""
        if not isinstance(given, str):
            return given
        return microseconds_of(datetime.fromisoformat(given), zone) // MICROSECONDS

    def to_raw(self, values: pa.Array) -> pa.Array:
        return pa.array(np.where(self.missing(values), MISSING_INT, _seconds(values)))

    def is_rounded(self, values: pa.Array) -> Mask:
        return (values.to_numpy() % MICROSECONDS != 0) & ~self.missing(values)

    def rounding_step(self, magnitude: float) -> float:
        return 1

    def numbers(self, values: pa.Array, *, rounded: bool = False) -> NDArray[np.float64]:
        return np.where(self.missing(values), NAN, _seconds(values))

    def categories(self, values: pa.Array) -> pa.StringArray:
        """Spells a time as `SECONDS` or `SECONDS:MICROSECONDS`, as `as_text` does in the graph."""
        seconds = pa.array(_seconds(values)).cast(pa.string())
        fractions = pa.array(values.to_numpy() % MICROSECONDS).cast(pa.string())
        in_full = pc.binary_join_element_wise(seconds, fractions, ":")
        spelt = pc.if_else(pc.equal(fractions, "0"), seconds, in_full)
        return pc.if_else(self.missing(values), "", spelt)

    def exact(self, raw: Tensor) -> Tensor:
        return tf.where(self.is_missing(raw), raw, raw * MICROSECONDS)

    def from_exact(self, values: Tensor) -> Tensor:
        return tf.where(self.is_missing(values), values, values // MICROSECONDS)


class WideTimestamp(Timestamp):
    """A `timestamp` whose raw tensor holds microseconds. A record still holds whole seconds."""

    @property
    def narrow(self) -> ColumnType:
        return Timestamp()

    def to_raw(self, values: pa.Array) -> pa.Array:
        return values

    def is_rounded(self, values: pa.Array) -> Mask:
        return np.zeros(len(values), bool)

    def numbers(self, values: pa.Array, *, rounded: bool = False) -> NDArray[np.float64]:
        return super().numbers(values) + values.to_numpy() % MICROSECONDS / MICROSECONDS

    def exact(self, raw: Tensor) -> Tensor:
        return raw

    def from_exact(self, values: Tensor) -> Tensor:
        return values

    def as_text(self, raw: Tensor) -> Tensor:
        seconds, fractions = super().as_text(self.narrowed(raw)), raw % MICROSECONDS
        is_whole = (fractions == 0) | self.is_missing(raw)
        return tf.where(is_whole, seconds, seconds + ":" + tf.strings.as_string(fractions))

    def as_numbers(self, raw: Tensor) -> Tensor:
        fractions = tf.math.divide_no_nan(tf.cast(raw % MICROSECONDS, tf.float64), MICROSECONDS)
        return super().as_numbers(self.narrowed(raw)) + fractions


def _seconds(values: pa.Array) -> NDArray[np.int64]:
    return values.to_numpy() // MICROSECONDS
