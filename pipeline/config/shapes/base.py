"""The base of all record shapes. `Shape` itself makes one record of each row."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from pipeline.config.shapes.runs import Runs, Spans
from pipeline.config.splits.base import Split
from pipeline.config.uses import Role, Use, uses_of
from pipeline.records.base import Encoding
from pipeline.records.targets import Targets
from transforms.columns.arrays import Ints
from transforms.columns.raw_column import RawColumn
from transforms.columns.tensors import Values
from transforms.features.stored import StoredFeature, StoredFeatures
from transforms.options import Options


@dataclass(frozen=True)
class Records:
    """Parsed records.

    Attributes:
        values: The columns that the graph reads. If a record has several rows, each is a list.
        own_rows: How many rows are counted in each record. Windows overlap, and each row is counted
            in the first window that holds it. The counted rows are the last rows of the window.
    """

    values: pa.Table
    own_rows: Ints

    def __len__(self) -> int:
        return len(self.own_rows)

    def __getitem__(self, records: slice) -> "Records":
        return Records(self.values[records], self.own_rows[records])


class Shape(Options):
    """How rows become records. The graph itself always works on rows.

    Attributes:
        gathers: Whether the rows that share a key are brought together, and given to `spans`.
        cuts: Whether `cut` makes several records of a row.
        is_split_whole: Whether gathered rows get one split, and count as one in its `ratios`.
        serves_label_column: Whether a request to a model holds past values of the label's column.
        shares_rows: Whether a row may be in several records.
    """

    gathers: ClassVar[bool] = False
    cuts: ClassVar[bool] = False
    is_split_whole: ClassVar[bool] = False
    serves_label_column: ClassVar[bool] = False
    shares_rows: ClassVar[bool] = False

    # The config.

    @property
    def key_columns(self) -> tuple[str, ...]:
        """The columns that say which rows belong together."""
        return ()

    @property
    def order_columns(self) -> tuple[str, ...]:
        """The columns by which the rows of one key are sorted."""
        return ()

    @property
    def placing_columns(self) -> list[str]:
        """The columns that say which record a row belongs to, and where in it."""
        return [*self.key_columns, *self.order_columns]

    @property
    def context_columns(self) -> list[str]:
        """The columns that have one value for all rows of a record."""
        return []

    @property
    def record_key(self) -> tuple[str, ...]:
        """The columns that identify a record, if any do. They are the default `split.key`."""
        return ()

    @property
    def fills(self) -> bool:
        """Whether records may hold steps that no row has."""
        return False

    @property
    def rows_ahead(self) -> int:
        """How many rows at the end of a request's record lie in the future."""
        return 0

    def bound_to(self, columns: Mapping[str, RawColumn]) -> "Shape":
        """Returns the shape with what only the bound columns can tell."""
        return self

    def uses(self, key: str) -> Iterator[Use]:
        """Yields the columns that the shape reads, given its key in the config."""
        yield from uses_of(self.key_columns, Role.RECORD_KEY, key)
        yield from uses_of(self.order_columns, Role.RECORD_ORDER, key)
        yield from uses_of(self.context_columns, Role.CONTEXT, key)

    def split_settings(self, split: dict[str, Any], *, files_are_split: bool) -> dict[str, Any]:
        """Returns the config's `split`, with the defaults that the shape calls for."""
        return split

    def check_split(self, split: Split) -> None:
        """Raises a ValueError if rows could leak between the splits."""

    # Prepare.

    def spans_splits(self, split: Split) -> bool:
        """Whether the rows of one key are gathered together even if their splits differ."""
        return True

    def spans(self, runs: Runs, split: Split) -> Spans:
        """Chooses the rows of each record, if the shape `gathers` any."""
        raise NotImplementedError

    def cut(self, rows: pa.Table) -> tuple[pa.Table, Ints]:
        """Cuts rows into pieces, and returns the pieces and the bounds between the rows.

        By default each row is a single piece.
        """
        return rows, np.arange(len(rows) + 1)

    # Fit and Write.

    def each_row_once(self, records: Records) -> pa.Table:
        """Returns the rows of the records. A row that is in several records is returned once."""
        return records.values

    def for_each_row(self, of_records: Ints, values: pa.Table) -> pa.Array:
        """Repeats each record's number for each of its rows, as a column that fits `values`."""
        return pa.array(of_records)

    def batches(self, records: Records, rows: int) -> Iterator[tuple[pa.Table, Ints]]:
        """Yields batches of whole records with about `rows` rows, and the records' bounds."""
        for start in range(0, len(records), rows):
            table = records.values[start : start + rows]
            yield table, np.arange(len(table) + 1)

    def layout(
        self,
        features: StoredFeatures,
        targets: Targets,
        encoding: Encoding,
        columns_of: Callable[[str], Collection[str]],
    ) -> dict[str, StoredFeature]:
        """Returns the stored features of a record, given the features of a row."""

        def in_record(feature: StoredFeature) -> StoredFeature:
            is_sequence = feature.is_ragged or len(feature.shape) > 1
            has_steps = is_sequence and encoding.lists_are_steps
            return feature.in_steps(feature.shape) if has_steps else feature

        return {name: in_record(feature) for name, feature in features.items()}

    def assemble(
        self, values: Mapping[str, Values], bounds: Ints, stored: StoredFeatures, targets: Targets
    ) -> dict[str, Values]:
        """Lays out the features of a batch's rows as `layout` says."""
        return {name: rows for name, rows in values.items() if name in stored}

    # Serving and scoring.

    def for_scoring(self) -> "Shape":
        """Returns the shape of the records that a model is asked about."""
        return self
