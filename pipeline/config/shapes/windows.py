"""The config's `windows`."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pydantic

from pipeline.config.shapes.base import Records
from pipeline.config.shapes.nested import MAX_ROWS, Nested, unnested
from pipeline.config.shapes.runs import Runs, Spans
from pipeline.config.splits.base import Split
from pipeline.config.uses import Role, Use, uses_of
from pipeline.errors import ConfigError
from pipeline.records.base import Encoding
from pipeline.records.targets import Targets
from transforms.columns import arrays
from transforms.columns.arrays import Ints
from transforms.columns.raw_column import RawColumn
from transforms.columns.steps import STEP
from transforms.columns.tensors import Lists, Values
from transforms.features.stored import StoredFeature, StoredFeatures
from transforms.options import Names

BY_ROW = "row"
FILLED = "\0filled"
"""A column beside the raw values, which is 1 in a step that no row has."""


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
        every: The step of a series: `15m`, `1h`, `7d`, `1mo` or `1y`, or a number if `order_by` is
            one. No window then spans a gap. With `row`, a window takes the rows as they come.
        fill: Fills the gaps. It gives some columns' values in an absent step, and the others keep
            those of the step before. The feature `is_filled` marks such steps.
        known: The columns that are known in advance. Their features are stored for the horizon
            too, as `NAME_future`.
    """

    serves_label_column = True
    shares_rows = True

    series: Names = ()
    order_by: Names = pydantic.Field(min_length=1)
    context: Names = ()
    length: int = pydantic.Field(ge=1, le=MAX_ROWS)
    horizon: int = pydantic.Field(1, ge=1, le=MAX_ROWS)
    stride: pydantic.PositiveInt = 1
    every: pydantic.PositiveFloat | str | None = None
    fill: dict[str, bool | int | float | str | None] | None = None
    known: Names = ()

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.every, str) and not (self.every == BY_ROW or STEP.fullmatch(self.every)):
            raise ValueError("`every` is a step such as 15m, 1h, 7d, 1mo or 1y, a number, or `row`")
        if self.step and len(self.order_by) > 1:
            raise ValueError("`every` needs one column in `order_by`. `derive` can make one")
        if self.fills and not self.step:
            raise ValueError("`fill` needs the step of the series, as `every`")
        return self

    @property
    def step(self) -> float | str | None:
        """`every`, unless windows count rows."""
        return None if self.every == BY_ROW else self.every

    @property
    def fills(self) -> bool:
        return self.fill is not None

    @property
    def rows_ahead(self) -> int:
        return self.horizon if self.known else 0

    def uses(self, key: str) -> Iterator[Use]:
        yield from super().uses(key)
        yield from uses_of([*(self.fill or ()), *self.known], Role.STEPPED, key)

    def bound_to(self, columns: Mapping[str, RawColumn]) -> "Windows":
        """Returns the shape with all columns as `known` that are derived from known ones alone."""
        given = {*self.known, *self.context_columns}

        def is_known(column: RawColumn) -> bool:
            inputs = {source.name for source in column.inputs}
            return inputs <= given and not inputs.isdisjoint(self.known)

        known = [name for name, column in columns.items() if name in self.known or is_known(column)]
        return self.changed(known=tuple(known))

    @property
    def key_columns(self) -> tuple[str, ...]:
        return self.series

    @property
    def order_columns(self) -> tuple[str, ...]:
        return self.order_by

    @property
    def context_columns(self) -> list[str]:
        return [*self.series, *self.context]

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
        targets = self.first_targets(runs.stretch_firsts, arrays.codes(runs.index["split"]))
        if runs.is_unlabelled is not None:
            before = arrays.bounds_of(runs.is_unlabelled)
            targets = targets[before[targets + self.horizon] == before[targets]]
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

    def layout(
        self,
        features: StoredFeatures,
        targets: Targets,
        encoding: Encoding,
        columns_of: Callable[[str], Collection[str]],
    ) -> dict[str, StoredFeature]:
        stored = super().layout(features, targets, encoding, columns_of)
        for name, feature in features.items():
            varying = set(columns_of(name)) - set(self.context_columns)
            if feature.in_graph and varying and varying <= set(self.known):
                if f"{name}_future" in features:
                    raise ConfigError(f"windows.known: the name '{name}_future' is taken.")
                future = feature.in_steps([self.horizon, *feature.shape])
                stored[f"{name}_future"] = future.model_copy(update={"future_of": name})
        return stored

    def each_row_once(self, records: Records) -> pa.Table:
        """Leaves out the filled steps, so that no statistic sees them."""
        rows, bounds = unnested(records.values)
        read = np.flatnonzero(rows[FILLED].to_numpy() == 0) if self.fills else np.arange(len(rows))
        ends = read.searchsorted(bounds[1:])
        return rows.take(read[arrays.spans(ends - records.own_rows, records.own_rows)])

    def steps(
        self, rows: Values, bounds: Ints, feature: StoredFeature, *, is_target: bool
    ) -> Values:
        starts = bounds[:-1] + self.length if is_target or feature.future_of else bounds[:-1]
        count = feature.shape[0] or 0
        positions = starts[:, None] + np.arange(count)
        if isinstance(rows, Lists):
            return Lists(rows[positions.reshape(-1)], np.arange(len(starts) + 1) * count)
        return rows[positions]


class LatestWindows(Windows):
    """One window for each series that has new rows. Its horizon follows the last label."""

    def spans_splits(self, split: Split) -> bool:
        return True

    def spans(self, runs: Runs, split: Split) -> Spans:
        ends = runs.bounds[1:]
        is_ahead = (
            np.zeros(len(runs.index), bool) if runs.is_unlabelled is None else runs.is_unlabelled
        )
        horizons = ends - arrays.sums_in_runs(is_ahead, runs.bounds)
        starts, stops = horizons - self.length, horizons + self.rows_ahead
        is_whole = (stops <= ends) & (starts >= runs.stretch_firsts[np.minimum(stops, ends) - 1])
        is_answered = is_whole & (arrays.sums_in_runs(~runs.is_past, runs.bounds) > 0)
        starts, stops = starts[is_answered], stops[is_answered]
        index = {
            "split": pa.repeat(split.train, len(stops)),
            "origin": runs.index["origin"].take(stops - 1),
        }
        needs = f"their last {self.length:,} steps" + " or of their horizon" * bool(self.known)
        warning = f"Series that lack some of {needs} get no answer, and count as filtered."
        warning += " So do the rows after a horizon." * bool(self.known)
        is_past = runs.is_past | (np.repeat(is_whole, np.diff(runs.bounds)) & ~is_ahead)
        return Spans(starts, stops, index, warning, is_past)

    def each_row_once(self, records: Records) -> pa.Table:
        """Leaves out the horizon too, of which little is known."""
        rows, bounds = unnested(records.values)
        is_seen = arrays.positions_in_runs(bounds) < self.length
        return rows.filter(is_seen & (rows[FILLED].to_numpy() == 0) if self.fills else is_seen)

    def step_layout(
        self, name: str, feature: StoredFeature, targets: Targets
    ) -> dict[str, StoredFeature]:
        layout = super().step_layout(name, feature, targets)
        return {
            key: entry.in_steps([self.length, *feature.shape])
            for key, entry in layout.items()
            if key not in targets.names
        }
