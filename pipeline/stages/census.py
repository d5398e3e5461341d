"""Counts the rows, bytes and classes of each split."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays
from pipeline.config.split import check_names
from pipeline.errors import DataError
from pipeline.plan import Plan
from pipeline.stages.chunk import Chunk
from pipeline.stages.tally import Tally

MAX_CLASSES = 100_000


@dataclass
class Census:
    """Counts by split. `classes` is by split and class."""

    rows: Counter[str] = field(default_factory=Counter)
    records: Counter[str] = field(default_factory=Counter)
    sizes: Counter[str] = field(default_factory=Counter)
    classes: Counter[tuple[str, str]] = field(default_factory=Counter)

    @staticmethod
    def merge(parts: Iterable["Census"]) -> "Census":
        total = Census()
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
        return bool(self.classes) and all(name for _, name in self.classes)

    def class_counts(self, split: str) -> dict[str, int]:
        return {
            name: rows for (where, name), rows in sorted(self.classes.items()) if where == split
        }

    def class_order(self, train: str) -> list[str]:
        """Returns train's classes and then the others, so that no other split moves an id."""
        in_train = self.class_counts(train)
        return [*in_train, *sorted({name for _, name in self.classes} - set(in_train))]


class TakeCensus(beam.PTransform):
    def __init__(self, plan: Plan, tally: beam.PCollection) -> None:
        super().__init__()
        self._plan, self._tally = plan, tally

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        return (
            chunks
            | beam.Map(census_of)
            | beam.CombineGlobally(Census.merge)
            | beam.Map(check, self._plan, beam.pvalue.AsSingleton(self._tally))
        )


def census_of(chunk: Chunk) -> Census:
    ledger, census = chunk.ledger.table(), Census()
    rows = ("rows", "sum") if "rows" in ledger.column_names else ("row", "count")
    sums = ledger.group_by("split", use_threads=False).aggregate(
        [rows, ("size", "sum"), ([], "count_all")]
    )
    for one in sums.to_pylist():
        split = one["split"]
        census.rows[split], census.records[split] = one["_".join(rows)], one["count_all"]
        census.sizes[split] = one["size_sum"]
    if "class" in ledger.column_names:
        classes, splits = arrays.flat(ledger["class"]), ledger["split"]
        while arrays.is_list(classes.type):
            classes, splits = classes.flatten(), splits.take(pc.list_parent_indices(classes))
        pairs = pa.table({"split": splits, "class": classes})
        counts = pairs.group_by(["split", "class"], use_threads=False).aggregate(
            [([], "count_all")]
        )
        for one in counts.to_pylist():
            census.classes[one["split"], one["class"]] = one["count_all"]
    return census


def check(census: Census, plan: Plan, tally: Tally) -> Census:
    try:
        check_names(census.rows)
    except ValueError as error:
        raise DataError(f"Cannot split the rows: {error}.") from None
    if not (census.rows.total() if plan.config.transform_from else census.rows[plan.train]):
        fates = ", ".join(
            f"{tally.rows[fate]:,} {fate}" for fate in ("read", "rejected", "filtered")
        )
        others = "".join(f", {rows:,} in {name}" for name, rows in sorted(census.rows.items()))
        windows = " `windows`," if plan.config.windows else ""
        raise DataError(
            f"The split {plan.train!r} has no rows ({fates}{others}). Check the input,{windows}"
            " `filters` and `split`. `split.train` names the split to fit on."
        )
    return census
