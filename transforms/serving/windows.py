"""Makes the latest window of each series in a request."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from transforms.columns.raw_column import RawColumn
from transforms.columns.steps import Step
from transforms.lazy import Tensor, tf
from transforms.serving.checks import items, require
from transforms.serving.grouping import Arranged, Grouping
from transforms.sql.evaluating import with_derived

IS_FILLED = "is_filled"
"""The feature that is 1 in a step that no row has."""


@dataclass(frozen=True)
class LatestWindow(Grouping):
    """A record has the `length` steps up to a series' last label, and `ahead` steps after them.

    Attributes:
        step: The time from one row to the next, unless a window counts rows.
        fill: The raw values of some columns in an absent step. None if no step may be absent.
        labels: The columns that the steps before the horizon must have.
        known: The raw columns that the horizon has. Its others repeat the step before it.
        needs_horizon: Whether a request must have the horizon's rows.
    """

    length: int
    ahead: int
    step: Step | None
    fill: Mapping[str, Any] | None
    labels: Sequence[RawColumn]
    known: Collection[str]
    needs_horizon: bool

    @property
    def columns(self) -> list[RawColumn]:
        return [*super().columns, *self.labels]

    @property
    def feature_specs(self) -> dict[str, Any]:
        return {} if self.fill is None else {IS_FILLED: tf.TensorSpec([None], tf.int64)}

    def arrange(self, raw: Mapping[str, Tensor], rows: Tensor) -> Arranged:
        positions, sizes = self.sorted(raw, rows, allows_ties=False)
        raw = {name: tf.gather(raw[name], positions) for name in raw}
        series, ends = tf.repeat(tf.range(tf.size(sizes, tf.int64)), sizes), tf.cumsum(sizes)
        steps = self._step_numbers(raw, tf.repeat(ends - sizes, sizes))
        horizons = self._horizons(raw, series, steps, ends)
        message = f"Send {self.length:,} rows for {self.whose}."
        horizons = require(horizons, horizons >= self.length, message)

        # Each step of a window takes the last row that is not later.
        wanted = horizons[:, None] + tf.range(-self.length, self.ahead, dtype=tf.int64)
        spread = tf.reduce_max(steps) + self.ahead + 1
        searched = tf.range(tf.size(sizes, tf.int64))[:, None] * spread + wanted
        found = tf.searchsorted(
            series * spread + steps, tf.reshape(searched, [-1]), "right", tf.int64
        )
        sources = tf.reshape(found - 1, tf.shape(wanted))
        offsets = wanted - tf.gather(steps, sources)
        sources = self._without_gaps(sources, offsets, ends)

        arranged = {name: self._column(name, raw[name], sources, offsets) for name in raw}
        arranged = self._with_labels(arranged)
        bounds = tf.range(tf.size(sizes, tf.int64) + 1) * (self.length + self.ahead)
        is_filled = tf.cast(tf.reshape(offsets, [-1]) > 0, tf.int64)
        return Arranged(arranged, bounds, dict.fromkeys(self.feature_specs, is_filled))

    def _step_numbers(self, raw: Mapping[str, Tensor], firsts: Tensor) -> Tensor:
        """Returns how many steps each row is after the first of its series."""
        if not self.step:
            return tf.range(tf.size(firsts, tf.int64)) - firsts
        [time] = self.order
        times = time.type.exact(with_derived(raw, [time])[time.name])
        times = tf.cast(times, tf.float64) if times.dtype.is_floating else times
        steps, is_whole = self.step.between(tf.gather(times, firsts), times)
        rises = (steps[1:] > steps[:-1]) | (firsts[1:] != firsts[:-1])
        message = f"Two rows of one series are not a whole number of steps apart in {time.name!r}."
        return require(steps, tf.concat([is_whole, rises], 0), message)

    def _horizons(
        self, raw: Mapping[str, Tensor], series: Tensor, steps: Tensor, ends: Tensor
    ) -> Tensor:
        """Returns the step of the row after each series' last label, or else its next step."""
        after_all = tf.gather(steps, ends - 1) + 1
        if not self.ahead:
            return after_all
        labels, rows = with_derived(raw, self.labels), tf.range(tf.size(steps, tf.int64))
        next_rows = rows + 1
        for column in (column for column in self.labels if not column.shape):
            is_missing = column.type.is_missing(column.cleaned_tensor(labels[column.name]))
            next_rows = tf.where(is_missing, tf.zeros_like(rows), next_rows)
        first_rows = tf.math.segment_min(rows, series)
        firsts_ahead = tf.maximum(tf.math.segment_max(next_rows, series), first_rows)
        return tf.where(
            firsts_ahead < ends, tf.gather(steps, tf.minimum(firsts_ahead, ends - 1)), after_all
        )

    def _without_gaps(self, sources: Tensor, offsets: Tensor, ends: Tensor) -> Tensor:
        is_after_last = (offsets > 0) & (sources == ends[:, None] - 1)
        if self.needs_horizon:
            message = (
                f"Send the {self.ahead:,} rows of the horizon for {self.whose}, without labels."
            )
            sources = require(sources, ~is_after_last, message)
        if self.fill is None:
            message = f"The last {self.length + self.ahead:,} steps of a series have a gap."
            sources = require(sources, (offsets == 0) | is_after_last, message)
        return sources

    def _column(self, name: str, values: Tensor, sources: Tensor, offsets: Tensor) -> Tensor:
        if name not in self.known:
            seen = tf.minimum(tf.range(self.length + self.ahead), self.length - 1)
            sources, offsets = (tf.gather(one, seen, axis=1) for one in (sources, offsets))
        values, offsets = tf.gather(values, tf.reshape(sources, [-1])), tf.reshape(offsets, [-1])
        if self.step and name == self.order[0].name:
            kind = self.order[0].type
            times = kind.exact(values)
            later = self.step.after(
                tf.cast(times, tf.float64) if times.dtype.is_floating else times, offsets
            )
            return tf.where(offsets > 0, tf.cast(kind.from_exact(later), values.dtype), values)
        if self.fill and name in self.fill:
            return tf.where(offsets > 0, tf.constant(self.fill[name], values.dtype), values)
        return values

    def _with_labels(self, raw: dict[str, Tensor]) -> dict[str, Tensor]:
        labels = with_derived(raw, self.labels)
        for column in self.labels:
            is_missing = column.type.is_missing(column.cleaned_tensor(items(labels[column.name])))
            message = f"Column {column.name!r} is missing, which it never is in training."
            raw = require(raw, ~is_missing, message)
        return raw
