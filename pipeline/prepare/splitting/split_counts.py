"""Counts the rows, bytes and classes of each split."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.splits.base import check_names
from pipeline.errors import DataError
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare.chunk import Chunk
from pipeline.rows import row_index
from pipeline.rows.hashing import DistinctSample
from pipeline.runtime import checked
from transforms.columns import arrays

MAX_CLASSES = 100_000
CLASSES = pa.schema(
    {"label": pa.string(), "split": pa.string(), "class": pa.string(), "rows": pa.int64()}
)


@dataclass
class SplitCounts:
    """Counts by split.

    Attributes:
        classes: The rows of each class. It is a table of `CLASSES`, since there may be very many.
        units: A sample of the units that the split method has divided, or else of train's units.
        identities: A sample of the hashes of all rows.
    """

    rows: Counter[str] = field(default_factory=Counter)
    records: Counter[str] = field(default_factory=Counter)
    sizes: Counter[str] = field(default_factory=Counter)
    classes: pa.Table = field(default_factory=CLASSES.empty_table)
    units: DistinctSample = field(default_factory=DistinctSample)
    identities: DistinctSample = field(default_factory=DistinctSample)

    @staticmethod
    def merge(parts: Iterable["SplitCounts"]) -> "SplitCounts":
        """Adds up counts, and raises as soon as a label has too many classes."""
        parts = list(parts)
        total = SplitCounts(classes=_added([part.classes for part in parts]))
        total.units = DistinctSample.merge([part.units for part in parts])
        total.identities = DistinctSample.merge([part.identities for part in parts])
        for part in parts:
            total.rows.update(part.rows)
            total.records.update(part.records)
            total.sizes.update(part.sizes)
        for label in total.classes["label"].unique().to_pylist():
            if len(total._of(label)["class"].unique()) > MAX_CLASSES:
                raise DataError(
                    f"The label {label!r} has more than {MAX_CLASSES:,} classes. Give it an op"
                    " under `features`, or a number type under `columns`."
                )
        return total

    def has_classes(self, label: str) -> bool:
        """Whether a label is a class in every row."""
        return bool(pc.all(pc.not_equal(self._of(label)["class"], "")).as_py())

    def class_counts(self, label: str, split: str) -> dict[str, int]:
        """Returns how many rows of a split each class of a label has, sorted by class name."""
        counts = self._of(label)
        counts = counts.filter(pc.equal(counts["split"], split)).sort_by("class")
        return dict(zip(counts["class"].to_pylist(), counts["rows"].to_pylist(), strict=True))

    def class_order(self, label: str, train: str) -> list[str]:
        """Returns train's classes and then the rest, so that no other split changes a class id."""
        in_train = self.class_counts(label, train)
        all_classes = self._of(label)["class"].unique().to_pylist()
        return [*in_train, *sorted(set(all_classes) - set(in_train))]

    def _of(self, label: str) -> pa.Table:
        return self.classes.filter(pc.equal(self.classes["label"], label))


class CountSplits(beam.PTransform):
    """Turns chunks into one `SplitCounts`."""

    def __init__(self, plan: PreparePlan) -> None:
        super().__init__()
        self._divided = plan.split.names or [plan.train]

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        counts = (
            chunks | checked.Map(count_chunk, self._divided) | checked.Combine(SplitCounts.merge)
        )
        return counts | checked.Apply(check)


def count_chunk(chunk: Chunk, divided: Sequence[str]) -> SplitCounts:
    """Counts a chunk from its row index alone. `divided` names the splits to sample units from."""
    index = chunk.read_index()
    units = index["unit"].filter(pc.is_in(index["split"], pa.array(divided)))
    counts = SplitCounts(units=DistinctSample.of(units.to_numpy()))
    counts.identities = DistinctSample.of(index["id0"].to_numpy())
    by_split = index.group_by("split", use_threads=False)
    totals = by_split.aggregate([("rows", "sum"), ("size", "sum"), ([], "count_all")])
    for total in totals.to_pylist():
        counts.rows[total["split"]] = total["rows_sum"]
        counts.records[total["split"]] = total["count_all"]
        counts.sizes[total["split"]] = total["size_sum"]
    by_label = []
    for label, column in row_index.classes_in(index).items():
        classes = arrays.flat(column)
        splits = index["split"].take(pc.list_parent_indices(classes))
        rows = np.ones(len(splits), np.int64)
        by_class = arrays.summed(pa.table([splits, classes.flatten(), rows], CLASSES.remove(0)))
        by_label.append(by_class.add_column(0, "label", pa.repeat(label, len(by_class))))
    counts.classes = _added(by_label)
    return counts


def check(counts: SplitCounts) -> SplitCounts:
    """Returns the counts, or raises if the splits cannot be written."""
    try:
        check_names(counts.rows)
    except ValueError as error:
        raise DataError(f"Cannot split the rows: {error}.") from None
    return counts


def is_far(rows: int, total: int, share: float, sigmas: float) -> bool:
    """Whether a split's size misses its share by over a fifth, and by more than chance explains."""
    spread = math.sqrt(total * share * (1 - share))
    return abs(rows - total * share) > max(0.2 * total * min(share, 1 - share), sigmas * spread, 1)


def _added(classes: list[pa.Table]) -> pa.Table:
    return arrays.summed(pa.concat_tables([CLASSES.empty_table(), *classes]))
