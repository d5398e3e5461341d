"""The op that takes a timestamp apart, in UTC."""

import math
from typing import Any, Literal, Self

import pydantic

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import Op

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
_YEAR_1, _END_OF_YEAR_9999 = -62_135_596_800, 253_402_300_799


class Calendar(Op):
    """Gives one `part` as an id, or several `parts` as a float vector. Monday is weekday 0.

    With `cyclic`, each part becomes a sine and a cosine, so that December lies beside January.
    """

    takes = ("timestamp",)
    reads = "numbers"

    part: Part | None = None
    parts: tuple[Part, ...] = pydantic.Field(("month", "weekday", "hour"), min_length=1)
    cyclic: bool = False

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
        seconds = tf.floor(tf.clip_by_value(values, _YEAR_1, _END_OF_YEAR_9999))
        parts = _take_apart(tf.cast(seconds, tf.int64))
        if self._gives_ids:
            return parts[self._chosen[0]]
        components = []
        for name in self._chosen:
            value = tf.cast(parts[name], tf.float64)
            first, period = _FIRST_AND_PERIOD[name]
            angle = (value - first) * (2 * math.pi / period)
            components += [tf.sin(angle), tf.cos(angle)] if self.cyclic else [value]
        return tf.cast(tf.stack(components, axis=-1), tf.float32)


def _take_apart(seconds: Tensor) -> dict[str, Tensor]:
    """Counts in years that start on 1 March, which puts the leap day last."""
    days = seconds // 86_400
    since_march_0 = days + 719_468
    century = (4 * since_march_0 + 3) // 146_097
    day_of_century = since_march_0 - 146_097 * century // 4
    year_of_century = (4 * day_of_century + 3) // 1461
    since_march = day_of_century - 1461 * year_of_century // 4
    months = (5 * since_march + 2) // 153
    month = (months + 2) % 12 + 1
    year = 100 * century + year_of_century + months // 10
    past = year - 1
    new_year = 365 * past + past // 4 - past // 100 + past // 400 - 719_162
    return {
        "year": year,
        "quarter": (month + 2) // 3,
        "month": month,
        "day": since_march - (153 * months + 2) // 5 + 1,
        "day_of_year": days - new_year + 1,
        "weekday": (days + 3) % 7,
        "hour": seconds // 3600 % 24,
        "minute": seconds // 60 % 60,
        "second": seconds % 60,
    }
