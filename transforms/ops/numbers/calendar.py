"""The op that takes a timestamp apart."""

import math
from typing import Any, Literal, Self

import pydantic

from transforms.columns import dates
from transforms.columns.zones import ZoneName, zone_named
from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import ReadsClock

Part = Literal[
    "year", "quarter", "month", "day", "day_of_year", "weekday", "hour", "minute", "second"
]

_FIRST_AND_PERIOD = {
    "year": (0, 10_000),
    "quarter": (1, 4),
    "month": (1, 12),
    "day": (1, 31),
    "day_of_year": (1, 366),
    "weekday": (0, 7),
    "hour": (0, 24),
    "minute": (0, 60),
    "second": (0, 60),
}


class Calendar(ReadsClock):
    """Gives parts of a time, on the clock of its column's `zone`. Monday is weekday 0.

    Attributes:
        part: One part, which is given as an id.
        parts: Several parts, which are given as a vector of floats.
        cyclic: Makes a sine and a cosine of each part, so that December lies beside January.
        zone: Another clock to read the time on.
    """

    takes = ("timestamp",)
    digits = "stored"

    part: Part | None = None
    parts: tuple[Part, ...] = pydantic.Field(("month", "weekday", "hour"), min_length=1)
    cyclic: bool = False
    zone: ZoneName | None = None

    @pydantic.model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.part and "parts" in self.model_fields_set:
            raise ValueError("give `part` or `parts`, not both")
        if self.cyclic and "year" in self._chosen:
            raise ValueError("the year has no cycle. Make it a feature of its own")
        return self

    @property
    def _chosen(self) -> tuple[Part, ...]:
        return (self.part,) if self.part else self.parts

    @property
    def _gives_ids(self) -> bool:
        return bool(self.part) and not self.cyclic

    def output_type(self, taken: str) -> str:
        return "ids" if self._gives_ids else "final"

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        return {"size": sum(_FIRST_AND_PERIOD[self._chosen[0]])} if self._gives_ids else {}

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        seconds = tf.floor(tf.clip_by_value(values, dates.YEAR_1, dates.END_OF_YEAR_9999))
        instants = tf.cast(seconds, tf.int64) * dates.MICROSECONDS
        parts = dates.take_apart(zone_named(self.zone).local_times(instants) // dates.MICROSECONDS)
        if self._gives_ids:
            return parts[self._chosen[0]]
        components = []
        for name in self._chosen:
            value = tf.cast(parts[name], tf.float64)
            first, period = _FIRST_AND_PERIOD[name]
            angle = (value - first) * (2 * math.pi / period)
            components += [tf.sin(angle), tf.cos(angle)] if self.cyclic else [value]
        return tf.cast(tf.stack(components, axis=-1), tf.float32)
