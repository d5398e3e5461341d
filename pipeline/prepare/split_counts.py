"""Counts the rows, bytes and classes of each split."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import apache_beam as beam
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


@dataclass
class SplitCounts:
    """Counts by split. `classes` is by split and class."""

    rows: Counter[str] = field(default_factory=Counter)
    records: Counter[str] = field(default_factory=Counter)
    sizes: Counter[str] = field(default_factory=Counter)
    classes: Counter[tuple[str, str]] = field(default_factory=Counter)

    @staticmethod
    def merge(parts: Iterable["SplitCounts"]) -> "SplitCounts":
        """Adds up counts, and refuses too many classes as soon as they show."""
        total = SplitCounts()
        for part in parts:
            total.rows.update(part.rows)
            total.records.update(part.records)
            total.sizes.update(part.sizes)
            total.classes.update(part.classes)
        if len({name for _, name in total.classes}) > MAX_CLASSES:
            raise DataError(
                f"The label has more than {MAX_CLASSES:,} classes. Give it an op under `features`,"
                " or a number type under `columns`."
            )
        return total

    @property
    def has_classes(self) -> bool:
        """Whether the label is a class in every row."""
        return bool(self.classes) and all(name for _, name in self.classes)

    def class_counts(self, split: str) -> dict[str, int]:
        """Returns one split's rows by class, in the order of the names."""
        own = {name: rows for (where, name), rows in self.classes.items() if where == split}
        return {name: own[name] for name in sorted(own)}

    def class_order(self, train: str) -> list[str]:
        """Returns train's classes and then the others, so that no other split moves an id."""
        in_train = self.class_counts(train)
        return [*in_train, *sorted({name for _, name in self.classes} - set(in_train))]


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
    pairs = pa.table({"split": splits, "class": classes.flatten()})
    by_class = pairs.group_by(["split", "class"], use_threads=False)
    sums = by_class.aggregate([([], "count_all")]).to_pydict()
    keys = zip(sums["split"], sums["class"], strict=True)
    counts.classes.update(dict(zip(keys, sums["count_all"], strict=True)))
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
