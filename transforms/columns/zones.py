"""Time zones, as a table of offsets that the parser and the graph both look times up in."""

import functools
import re
import zoneinfo
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

import numpy as np
import pydantic

from transforms.columns.arrays import Ints
from transforms.columns.dates import DAY, MICROSECONDS
from transforms.lazy import Tensor, tf

UTC = "UTC"
SEVERAL = "several zones"
"""The zone of a derived time whose rows come from columns of different zones."""
FIXED_OFFSET = re.compile(r"([+-])([01]\d|2[0-3]):([0-5]\d)")

_CYCLE_DAYS = 146_097
"""The calendar repeats after these 400 years, weekdays too, and so do the rules of summer time."""
_FIRST_DAY, _LAST_DAY = -47_482, 47_482 + _CYCLE_DAYS
"""1840, before any zone's first change, and one cycle after 2100, when all follow fixed rules."""
_CYCLE, _END = (days * DAY * MICROSECONDS for days in (_CYCLE_DAYS, _LAST_DAY))


@dataclass(frozen=True, eq=False)
class Zone:
    """A time zone. All times and offsets are microseconds.

    A local time that occurs twice is the later instant, and one that the clock skips is read with
    the offset from before the jump. DuckDB does the same.

    Attributes:
        changes: The instants at which the offset changes.
        offsets: The offset before the first change, and then the offset after each.
    """

    changes: Ints
    offsets: Ints

    def parsed_instants(self, local: Ints) -> Ints:
        """Converts local times to instants, in NumPy."""
        in_table = np.where(local < _END, local, _END - _CYCLE + (local - _END) % _CYCLE)
        return local - self.offsets[self._local_changes.searchsorted(in_table, side="right")]

    def parsed_local_times(self, instants: Ints) -> Ints:
        """Converts instants to local times, in NumPy."""
        in_table = np.where(instants < _END, instants, _END - _CYCLE + (instants - _END) % _CYCLE)
        return instants + self.offsets[self.changes.searchsorted(in_table, side="right")]

    def instants(self, local: Tensor) -> Tensor:
        """The same as `parsed_instants`, in the graph."""
        return local - self._offsets_at(local, self._local_changes)

    def local_times(self, instants: Tensor) -> Tensor:
        """Converts instants to local times, in the graph."""
        return instants + self._offsets_at(instants, self.changes)

    @property
    def _local_changes(self) -> Ints:
        return self.changes + self.offsets[1:]

    def _offsets_at(self, times: Tensor, changes: Ints) -> Tensor:
        if not len(changes):
            return tf.constant(self.offsets[0], tf.int64)
        in_table = tf.where(times < _END, times, _END - _CYCLE + (times - _END) % _CYCLE)
        return tf.gather(self.offsets, tf.searchsorted(changes, in_table, side="right"))


def _checked_name(name: str) -> str:
    """Returns the name of a zone, or raises a ValueError if there is no such zone."""
    if name != UTC and not FIXED_OFFSET.fullmatch(name):
        try:
            zoneinfo.ZoneInfo(name)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(
                f'unknown zone {name[:80]!r}. Give a name such as Europe/Oslo, UTC, or "+05:30"'
            ) from None
    return name


ZoneName = Annotated[str, pydantic.AfterValidator(_checked_name)]


@functools.cache
def zone_named(name: str | None) -> Zone:
    """Returns a zone of the IANA database, or a fixed offset such as `+05:30`. None is UTC."""
    no_changes = np.zeros(0, np.int64)
    if name is None or name == UTC:
        return Zone(no_changes, np.zeros(1, np.int64))
    if fixed := FIXED_OFFSET.fullmatch(name):
        seconds = int(f"{fixed[1]}1") * (int(fixed[2]) * 3600 + int(fixed[3]) * 60)
        return Zone(no_changes, np.array([seconds * MICROSECONDS]))
    changes, offsets = _changes_and_offsets(zoneinfo.ZoneInfo(name))
    return Zone(changes * MICROSECONDS, offsets * MICROSECONDS)


def _changes_and_offsets(zone: zoneinfo.ZoneInfo) -> tuple[Ints, Ints]:
    """Returns the instants at which a zone's offset changes, and the offsets, in seconds.

    `zoneinfo` lists no changes, so the day of each is found first, and is then bisected.
    """

    def offsets_at(instants: Ints) -> Ints:
        moments = (datetime.fromtimestamp(seconds, zone) for seconds in instants.tolist())
        offsets = ((moment.utcoffset() or timedelta()).total_seconds() for moment in moments)
        return np.fromiter(offsets, np.int64, len(instants))

    midnights = np.arange(_FIRST_DAY, _LAST_DAY + 2) * DAY
    daily = offsets_at(midnights)
    days = np.flatnonzero(np.diff(daily))
    before, after = midnights[days], midnights[days + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        has_changed = offsets_at(middle) != daily[days]
        before, after = np.where(has_changed, before, middle), np.where(has_changed, middle, after)
    return after, np.append(daily[0], daily[days + 1])
