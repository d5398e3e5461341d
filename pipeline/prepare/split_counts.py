"""Counts the rows, bytes and classes of each split."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DataError
from pipeline.planning.plan import Plan
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.row_counts import RowCounts
from pipeline.runtime import exactly_once as once
from pipeline.splits.base import check_names
from transforms import arrays

MAX_CLASSES = 100_000
CLASSES = pa.schema({"split": pa.string(), "class": pa.string(), "rows": pa.int64()})


@dataclass
class SplitCounts:
    """Counts by split. `classes` has the schema `CLASSES`, since there may be very many."""

    rows: Counter[str] = field(default_factory=Counter)
    records: Counter[str] = field(default_factory=Counter)
    sizes: Counter[str] = field(default_factory=Counter)
    classes: pa.Table = field(default_factory=CLASSES.empty_table)

    @staticmethod
    def merge(parts: Iterable["SplitCounts"]) -> "SplitCounts":
        """Adds up counts, and refuses too many classes as soon as they show."""
        parts = list(parts)
        total = SplitCounts(classes=_added([part.classes for part in parts]))
        for part in parts:
            total.rows.update(part.rows)
            total.records.update(part.records)
            total.sizes.update(part.sizes)
        if len(total.classes["class"].unique()) > MAX_CLASSES:
            raise DataError(
                f"The label has more than {MAX_CLASSES:,} classes. Give it an op under `features`,"
                " or a number type under `columns`."
            )
        return total

    @property
    def has_classes(self) -> bool:
        """Whether the label is a class in every row."""
        return bool(pc.all(pc.not_equal(self.classes["class"], "")).as_py())

    def class_counts(self, split: str) -> dict[str, int]:
        """Returns one split's rows by class, in the order of the names."""
        own = self.classes.filter(pc.equal(self.classes["split"], split)).sort_by("class")
        return dict(zip(own["class"].to_pylist(), own["rows"].to_pylist(), strict=True))

    def class_order(self, train: str) -> list[str]:
        """Returns train's classes and then the others, so that no other split moves an id."""
        in_train = self.class_counts(train)
        return [*in_train, *sorted(set(self.classes["class"].unique().to_pylist()) - set(in_train))]


class CountSplits(beam.PTransform):
    """Turns chunks into one `SplitCounts`, or fails if there is nothing to fit on."""

    def __init__(self, plan: Plan, row_counts: beam.PCollection) -> None:
        super().__init__()
        self._plan, self._row_counts = plan, row_counts

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        counts = chunks | once.Map(count_chunk) | once.Combine(SplitCounts.merge)
        return counts | once.Apply(check, self._plan, beam.pvalue.AsSingleton(self._row_counts))


def count_chunk(chunk: Chunk) -> SplitCounts:
    """Counts from the row index alone."""
    index, counts = chunk.read_index(), SplitCounts()
    by_split = index.group_by("split", use_threads=False)
    for one in by_split.aggregate(
        [("rows", "sum"), ("size", "sum"), ([], "count_all")]
    ).to_pylist():
        counts.rows[one["split"]] = one["rows_sum"]
        counts.records[one["split"]] = one["count_all"]
        counts.sizes[one["split"]] = one["size_sum"]
    classes = arrays.flat(index["classes"])
    splits = index["split"].take(pc.list_parent_indices(classes))
    rows = np.ones(len(splits), np.int64)
    counts.classes = _added([pa.table([splits, classes.flatten(), rows], CLASSES)])
    return counts


def check(counts: SplitCounts, plan: Plan, rows: RowCounts) -> SplitCounts:
    """Returns the counts, or raises if the splits cannot be written or train is empty."""
    try:
        check_names(counts.rows)
    except ValueError as error:
        raise DataError(f"Cannot split the rows: {error}.") from None
    if counts.rows.total() if plan.config.transform_from else counts.rows[plan.train]:
        return counts
    fates = f"{rows.read:,} read, {rows.rejected:,} rejected, {rows.filtered:,} filtered"
    others = "".join(f", {count:,} in {name}" for name, count in sorted(counts.rows.items()))
    shape = f" `{plan.config.shape_key}`," if plan.config.shape_key else ""
    raise DataError(
        f"The split {plan.train!r} has no rows ({fates}{others}). Check the input,{shape}"
        " `filters` and `split`. `split.train` names the split to fit on."
    )


def _added(classes: list[pa.Table]) -> pa.Table:
    return arrays.summed(pa.concat_tables([CLASSES.empty_table(), *classes]))
