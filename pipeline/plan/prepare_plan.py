"""All that the stage Prepare may know. Its fingerprint is made of these fields and no others."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from pipeline.config.boxes import BoxColumns
from pipeline.config.filters import Filter
from pipeline.config.input import Input
from pipeline.config.sample import Sample
from pipeline.config.shapes.base import Shape
from pipeline.config.splits.base import PAST, Split
from pipeline.input import parsing
from pipeline.plan import constants
from pipeline.plan.features import BoundLabel
from pipeline.plan.joins import SideTable
from pipeline.plan.steps import Steps
from pipeline.plan.timelines import Timeline
from pipeline.runtime.packed import PickledOnce
from transforms.columns.raw_column import RawColumn
from transforms.columns.spelling import Column
from transforms.features.dag import Feature
from transforms.ops.interfaces import RejectsRows
from transforms.sql.expressions import DerivedColumn


@dataclass(frozen=True)
class ColumnUse:
    """Which columns the features read. Jobs that differ only in this may share Prepare's result.

    Attributes:
        kept: The columns that Prepare hands on.
        unused: The columns that only tell rows apart. Their cells never cause a row to be rejected.
        plain: The columns that give the same rows whether they are used or not, if all cells parse.
    """

    kept: tuple[str, ...]
    unused: frozenset[str]
    plain: tuple[str, ...]


@dataclass(frozen=True)
class PreparePlan(PickledOnce):
    """Which rows are kept, which split each gets, and how they become records.

    Attributes:
        spellings: How to parse each column of the input's files.
        columns: The columns of the files, side tables and histories, and the columns that `sql`
            makes.
        sql: The expression of each derived column and condition that Prepare needs.
        rule_columns: The columns that decide whether a row is kept, and where it goes.
        conditions: The filters that are written in SQL.
        partial_labels: The labels, and the features that they read, whose ops are not defined for
            all numbers.
        refusing_ops: The ops that reject some values of their column.
        required: The columns in which no row may lack a value, each with the reason.
        tagged: Each column of tags that is aligned, with the column of its words.
        tokenized: The features whose op runs before the graph.
        split_column: The column that the split's method reads.
        unit_columns: Rows that are equal in these columns share a split and a fold.
        ignored_columns: The columns in which copies of a row may differ, such as ids.
        places_copies_apart: Whether each row is a unit of its own.
        overlaps: The hashes of the row index that a held-out row may share with a row of train.
        sampled_rows: The condition of the `sample`.
        steps: How the rows of a series follow one another, if the records are windows.
        shuffles: Whether the records are shuffled, or keep the order of the files.
        shuffles_groups: Whether the rows within a record are shuffled too.
        draws_folds: Whether rows get the number that decides their fold, for out-of-fold values.
        reuses_graph: Whether the graph of an earlier output is to be applied.
        scores: Whether the rows are to be scored. They then need no label, and keep their order.
        has_past: Whether some rows only feed histories and windows.
        training_columns: The columns of new data that only the labels and the weight need.
    """

    input: Input
    boxes: BoxColumns | None
    spellings: dict[str, Column]
    columns: dict[str, RawColumn]
    sql: dict[str, str]
    side_tables: list[SideTable]
    histories: list[str]
    timelines: list[Timeline]
    rule_columns: list[RawColumn]
    filters: list[Filter]
    conditions: list[DerivedColumn]
    labels: list[BoundLabel]
    partial_labels: list[Feature]
    refusing_ops: list[tuple[RawColumn, RejectsRows]]
    required: list[tuple[RawColumn, str]]
    tagged: list[tuple[RawColumn, RawColumn]]
    tokenized: list[Feature]
    dedupe: bool | tuple[str, ...]
    split: Split
    split_column: RawColumn | None
    unit_columns: Sequence[str]
    ignored_columns: list[str]
    places_copies_apart: bool
    overlaps: tuple[str, ...]
    sample: Sample | None
    sampled_rows: DerivedColumn | None
    shape: Shape
    steps: Steps | None
    seed: int
    shuffles: bool
    shuffles_groups: bool
    draws_folds: bool
    reuses_graph: bool
    scores: bool
    has_past: bool
    training_columns: tuple[str, ...]
    use: ColumnUse

    @property
    def train(self) -> str:
        """The split to fit on."""
        return self.split.train

    @property
    def finds_key_kinds(self) -> bool:
        """Whether to record what kinds of value the split's key has."""
        return self.reuses_graph and len(self.unit_columns) == 1

    @property
    def expected_splits(self) -> list[str]:
        """The splits that the config names, train first."""
        return list(dict.fromkeys([self.train, *self.split.names, *self.input.splits]))

    @property
    def identity_columns(self) -> list[str]:
        """The columns that are compared to tell whether two rows are equal."""
        return identity_columns(self.spellings, self.split)

    @functools.cached_property
    def joined_spellings(self) -> dict[str, Column]:
        """How the side tables spell the columns that they add."""
        return {
            added: table.spellings[name]
            for table in self.side_tables
            for added, name in table.join.added.items()
        }

    def spelling_of(self, name: str) -> Column:
        """Returns how a column's cells are spelt. A derived column has the plainest spelling."""
        spelling = self.spellings.get(name) or self.joined_spellings.get(name)
        return spelling or parsing.plain_spelling(self.columns[name])

    def values(self, column: str, given: Iterable[object]) -> pa.Array:
        """Returns values that the config gives for a column, as that column holds them."""
        return constants.parsed(column, self.spelling_of(column), given)

    def split_values(self, given: Iterable[object]) -> pa.Array:
        """Returns values that the config gives for the `split_column`, as it holds them."""
        assert self.split_column
        return self.values(self.split_column.name, given)

    @property
    def obstacle_to_appending(self) -> str | None:
        """The reason why new rows cannot be stored without changing earlier rows, or None."""
        split = self.split
        if self.shape.gathers:
            return "a record of `group` or `windows` may have rows in both old and new files"
        if any(timeline.histories and not timeline.table for timeline in self.timelines):
            return "the `history` of a new row may hold old ones, which the output does not keep"
        if split.divides_keys:
            return f"the split `{split.method}` would move a key's old rows once it has later ones"
        if split.names and split.fixed_boundaries(self.split_values) is None:
            return (
                f"the split `{split.method}` depends on all rows, so old ones would"
                " move. A split by `hash`, by `column` or by fixed `cuts` in time moves none"
            )
        if self.scores:
            return "its rows are only scored"
        return "`input.limit` reads only the first rows" if self.input.limit else None

    @property
    def stored_hashes(self) -> list[str]:
        """The columns of the row index that the output keeps, for appends to compare with."""
        if self.obstacle_to_appending:
            return []
        for_dedupe = ["key0", "key1"] if self.dedupe else []
        return for_dedupe + ([*self.overlaps, "split", "rows"] if self.overlaps else [])

    def in_split_order(self, splits: Iterable[str]) -> list[str]:
        """Sorts splits from the earliest to the latest. Unless time decides, test is the last."""
        split = self.split
        order = self.expected_splits
        if split.cuts:
            boundaries = split.fixed_boundaries(self.split_values) or split.counted_back(2**63)
            order = [name for name, _ in boundaries] + order

        def sort_key(name: str) -> tuple[bool, bool, bool, int, str]:
            is_last = name.lower() == "test" and not (split.goes_by_time and name in split.names)
            return name != PAST, name != self.train, is_last, [*order, name].index(name), name

        return sorted(splits, key=sort_key)


def identity_columns(names: Iterable[str], split: Split) -> list[str]:
    """Returns the columns that are compared to tell whether two rows are equal.

    A column that names the split is left out, since a row is the same row in another split.
    """
    compared = [name for name in names if not (split.names_splits and name == split.column)]
    return compared or list(names)
