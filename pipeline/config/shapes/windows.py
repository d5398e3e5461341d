"""The config's `windows`."""

from typing import Any

import numpy as np
import pyarrow as pa
import pydantic

from pipeline.config.shapes.nested import MAX_ROWS, Nested
from pipeline.config.shapes.runs import Runs, Spans, order_in
from pipeline.config.splits.base import Split
from pipeline.errors import DataError
from pipeline.records.targets import Targets
from transforms.columns import arrays
from transforms.columns.arrays import Ints
from transforms.columns.tensors import Lists, Values
from transforms.features.stored import StoredFeature
from transforms.options import Names
from transforms.serving.grouping import RowLimits


class Windows(Nested):
    """Records that slide over a series, whose rows have their splits already.

    A window belongs to the split that holds its whole horizon. Its past may reach back into an
    earlier split, as a forecast's does, so no window holds a value from a later one.

    Attributes:
        series: The columns that name a series. Without them all rows are one series.
        order_by: The columns of its time. Two rows of a series at one time are an error.
        context: Further columns that have one value in a series. Their features are stored once.
        length: How many rows a model sees.
        horizon: How many rows it predicts.
        stride: How many rows lie between the start of one window and that of the next.
    """

    serves_label_column = True
    shares_rows = True

    series: Names = ()
    order_by: Names = pydantic.Field(min_length=1)
    context: Names = ()
    length: int = pydantic.Field(ge=1, le=MAX_ROWS)
    horizon: int = pydantic.Field(1, ge=1, le=MAX_ROWS)
    stride: pydantic.PositiveInt = 1

    @property
    def key_columns(self) -> tuple[str, ...]:
        return self.series

    @property
    def order_columns(self) -> tuple[str, ...]:
        return self.order_by

    @property
    def context_columns(self) -> list[str]:
        return [*self.series, *self.context]

    @property
    def request_rows(self) -> RowLimits:
        return RowLimits(self.length, self.length, keeps="last", has_ties=False)

    def for_scoring(self) -> "Windows":
        return LatestWindows(**dict(self))

    def split_settings(self, split: dict[str, Any], *, files_are_split: bool) -> dict[str, Any]:
        """Returns the config's `split`, which defaults to a split by the time of `order_by`."""
        if "key" in split or split.get("method", "time") != "time":
            return split
        if files_are_split and not split:
            return split
        return {"method": "time", "column": self.order_by[0], **split}

    def check_split(self, split: Split) -> None:
        by_time = split.is_chronological and split.column == self.order_by[0]
        by_series = split.is_stable and split.key and set(split.key) <= set(self.series)
        if not (by_time or by_series or split.names_splits or len(split.names) == 1):
            raise ValueError(
                "`windows` overlap, so split them by the time of `order_by`, by a `key` of"
                " `series`, or by a column"
            )

    def spans_splits(self, split: Split) -> bool:
        return split.is_chronological

    def spans(self, runs: Runs, split: Split) -> Spans:
        self._check_times(runs)
        targets = self.first_targets(runs.firsts, arrays.codes(runs.index["split"]))
        index = {name: runs.index[name].take(targets) for name in ("split", "origin")}
        warning = (
            "Rows that fall in no window count as filtered. See `windows.length` and `stride`."
        )
        return Spans(targets - self.length, targets + self.horizon, index, warning)

    def first_targets(self, series_starts: Ints, splits: np.ndarray) -> Ints:
        """Returns the row at which each window's horizon begins."""
        bounds = arrays.runs(series_starts, splits)
        firsts = np.maximum(bounds[:-1], series_starts[bounds[:-1]] + self.length)
        counts = np.maximum((bounds[1:] - self.horizon - firsts) // self.stride + 1, 0)
        steps = arrays.positions_in_runs(arrays.bounds_of(counts))
        return np.repeat(firsts, counts) + steps * self.stride

    def step_layout(
        self, name: str, feature: StoredFeature, targets: Targets
    ) -> dict[str, StoredFeature]:
        if name not in targets.names:
            steps = self.length if targets.labels else self.length + self.horizon
            return {name: feature.in_steps([steps, *feature.shape])}
        stored = {name: feature.in_steps([self.horizon, *feature.shape])}
        if name in targets.labels:
            past = feature.in_steps([self.length, *feature.shape])
            stored[f"{name}_past"] = past.model_copy(update={"past_of": name})
        return stored

    def steps(
        self, rows: Values, bounds: Ints, feature: StoredFeature, *, is_target: bool
    ) -> Values:
        starts = bounds[:-1] + self.length if is_target else bounds[:-1]
        count = feature.shape[0] or 0
        positions = starts[:, None] + np.arange(count)
        if isinstance(rows, Lists):
            return Lists(rows[positions.reshape(-1)], np.arange(len(starts) + 1) * count)
        return rows[positions]

    def _check_times(self, runs: Runs) -> None:
        times = [arrays.codes(values) for values in order_in(runs.keys).values()]
        bounds = arrays.runs(runs.firsts, *times)
        repeated = np.diff(bounds) > 1
        if repeated.any():
            row = bounds[repeated.argmax()]
            raise DataError(
                f"{runs.describe(row, row + 1)} have the same time in one series. Name the series"
                " in `windows.series`, add a finer column to `order_by`, or set `dedupe`."
            )


class LatestWindows(Windows):
    """One window for each series that has new rows. It ends at the last row, before its horizon."""

    def spans_splits(self, split: Split) -> bool:
        return True

    def spans(self, runs: Runs, split: Split) -> Spans:
        self._check_times(runs)
        sizes = np.diff(runs.bounds)
        has_new_rows = arrays.sums_in_runs(~runs.is_past, runs.bounds) > 0
        stops = runs.bounds[1:][has_new_rows & (sizes >= self.length)]
        index = {
            "split": pa.repeat(split.train, len(stops)),
            "origin": runs.index["origin"].take(stops - 1),
        }
        warning = f"Series of fewer than {self.length:,} rows get no answer, and count as filtered."
        is_past = runs.is_past | np.repeat(sizes >= self.length, sizes)
        return Spans(stops - self.length, stops, index, warning, is_past)

    def step_layout(
        self, name: str, feature: StoredFeature, targets: Targets
    ) -> dict[str, StoredFeature]:
        layout = super().step_layout(name, feature, targets)
        return {
            key: entry.in_steps([self.length, *feature.shape])
            for key, entry in layout.items()
            if key not in targets.names
        }
