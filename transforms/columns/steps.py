"""The steps of a series: which step a time is in, and which time a later step has."""

import re
from dataclasses import dataclass

from transforms.columns import dates
from transforms.columns.dates import DAY, MICROSECONDS
from transforms.columns.zones import SEVERAL, zone_named
from transforms.lazy import Tensor, tf

STEP = re.compile(r"([1-9]\d{0,5}) ?(s|m|h|d|w|mo|y)")
_DAY = DAY * MICROSECONDS
_LENGTHS = {"s": MICROSECONDS, "m": 60 * MICROSECONDS, "h": 3600 * MICROSECONDS}
_MULTIPLES = {"w": ("d", 7), "y": ("mo", 12)}
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Step:
    """`count` of a unit. Days and months are those of the `zone`, and so differ in length.

    The methods take exact values: microseconds, or plain numbers if the `unit` is "".
    """

    count: float
    unit: str = ""
    zone: str | None = None

    @classmethod
    def of(cls, every: float | str, zone: str | None) -> "Step":
        """Returns the step that a config spells as `7d`, `1mo` or a number."""
        if not (isinstance(every, str) and (match := STEP.fullmatch(every))):
            return cls(float(every))
        unit, multiple = _MULTIPLES.get(match[2], (match[2], 1))
        return cls(int(match[1]) * multiple, unit, None if zone == SEVERAL else zone)

    def between(self, origins: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
        """Returns how many steps each time is after its origin, and whether that is whole.

        A time counts as the start of its unit, so daily rows may have any hour.
        """
        steps = tf.cast(self._units(times) - self._units(origins), tf.float64) / self.count
        whole, tolerance = tf.round(steps), _TOLERANCE if times.dtype.is_floating else 0
        return tf.cast(whole, tf.int64), tf.abs(steps - whole) <= tolerance

    def after(self, times: Tensor, steps: Tensor) -> Tensor:
        """Returns the times that are some steps later. After a month's last day come last days."""
        if times.dtype.is_floating:
            return times + tf.cast(steps, tf.float64) * self.count
        units, zone = steps * int(self.count), zone_named(self.zone)
        if self.unit not in ("d", "mo"):
            return times + units * _LENGTHS.get(self.unit, 1)
        local = zone.local_times(times)
        if self.unit == "d":
            return zone.instants(local + units * _DAY)
        days, months = local // _DAY, _months(local)
        day_of_month, is_last = days - _first_day(months), days + 1 == _first_day(months + 1)
        same_day, last_day = (
            _first_day(months + units) + day_of_month,
            _first_day(months + units + 1) - 1,
        )
        later = tf.where(is_last, last_day, tf.minimum(same_day, last_day))
        return zone.instants(later * _DAY + local % _DAY)

    def _units(self, times: Tensor) -> Tensor:
        if self.unit not in ("d", "mo"):
            return times // _LENGTHS[self.unit] if self.unit else times
        local = zone_named(self.zone).local_times(times)
        return local // _DAY if self.unit == "d" else _months(local)


def _months(local: Tensor) -> Tensor:
    fields = dates.take_apart(local // MICROSECONDS)
    return fields["year"] * 12 + fields["month"] - 1


def _first_day(months: Tensor) -> Tensor:
    return dates.days_since_1970(months // 12, months % 12 + 1, 1)
