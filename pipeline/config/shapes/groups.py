"""The config's `group`."""

from typing import Any, Literal

import numpy as np
import pydantic

from pipeline.config.shapes.nested import MAX_ROWS, Nested
from pipeline.config.shapes.runs import Runs, Spans
from pipeline.config.splits.base import Split
from pipeline.errors import DataError
from pipeline.records.targets import Targets
from transforms.columns.arrays import Ints
from transforms.columns.tensors import Lists, Values
from transforms.features.stored import StoredFeature
from transforms.options import Names


class Group(Nested):
    """One record of all rows with the same `by`. A group is never divided between splits.

    Attributes:
        by: The columns that the rows of a record share. They are also the default `split.key`.
        order_by: The columns to sort those rows by. Without it they keep the order of the files.
        context: Further columns that have one value in a group. Their features are stored once.
        max_rows: The size of the longest group.
        too_long: What becomes of a longer group. `cut` keeps its first rows, and counts the others
            as filtered.
    """

    is_split_whole = True

    by: Names = pydantic.Field(min_length=1)
    order_by: Names = ()
    context: Names = ()
    max_rows: int = pydantic.Field(10_000, ge=1, le=MAX_ROWS)
    too_long: Literal["refuse", "cut"] = "refuse"

    @property
    def key_columns(self) -> tuple[str, ...]:
        return self.by

    @property
    def order_columns(self) -> tuple[str, ...]:
        return self.order_by

    @property
    def context_columns(self) -> list[str]:
        return [*self.by, *self.context]

    @property
    def record_key(self) -> tuple[str, ...]:
        return self.by

    def spans(self, runs: Runs, split: Split) -> Spans:
        starts, lengths = runs.bounds[:-1], np.diff(runs.bounds)
        if self.too_long == "refuse" and lengths.max() > self.max_rows:
            start = starts[lengths.argmax()]
            raise DataError(
                f"{runs.describe(start, start + 1)} are in a group of {lengths.max():,} rows. Raise"
                f" `group.max_rows` from {self.max_rows:,}, or set `group.too_long: cut`."
            )
        stops = starts + np.minimum(lengths, self.max_rows)
        warning = (
            f"Groups were cut to their first {self.max_rows:,} rows. The rest count as filtered."
        )
        return Spans(starts, stops, _origins_and_splits(runs, split), warning)

    def step_layout(
        self, name: str, feature: StoredFeature, targets: Targets
    ) -> dict[str, StoredFeature]:
        return {name: feature.in_steps([None, *feature.shape])}

    def steps(
        self, rows: Values, bounds: Ints, feature: StoredFeature, *, is_target: bool
    ) -> Values:
        return Lists(rows, bounds)


def _origins_and_splits(runs: Runs, split: Split) -> dict[str, Any]:
    """Returns each group's origin and split, or raises if its rows do not agree on the split."""
    index, starts = runs.index, runs.bounds[:-1]
    runs.check_constant(index["unit"], "differ in `split.key`. Take the key from `group.by`.")
    runs.check_constant(index["stratum"], "in two classes. Use `split.method: random`.")
    runs.check_constant(index["split"], f"{split.column!r} puts them in two splits.")
    origins = np.minimum.reduceat(index["origin"].to_numpy(), starts)
    return {"origin": origins, "split": index["split"].take(starts)}
