"""A uniform sample of one split, before and after the graph."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.plan.plan import Plan
from transforms.columns import arrays
from transforms.columns.arrays import Mask
from transforms.columns.tensors import Lists, Values
from transforms.sql.evaluating import table_with_derived

ROWS, _ITEMS = 5000, 100_000
ENOUGH = 30
"""The smallest number of values from which the report draws a conclusion."""


@dataclass(frozen=True)
class ColumnSample:
    """A column's cleaned raw values, and which are missing.

    Times are given in seconds, and lists are flattened to their items.
    """

    values: pa.Array
    missing: Mask

    @property
    def present(self) -> pa.Array:
        """The values that are not missing."""
        return self.values.filter(~self.missing)


@dataclass(frozen=True)
class SplitSample:
    """The first rows of a shuffled split. Columns of files and of token ids are left out."""

    rows: int
    columns: dict[str, ColumnSample]
    features: dict[str, Values]

    @classmethod
    def of(cls, table: pa.Table, features: dict[str, Values], plan: Plan) -> "SplitSample":
        """Returns the sample of some parsed rows and of the features that the graph made."""
        columns = {}
        table = table_with_derived(table, plan.feature_columns)
        by_name = {column.name: column for column in [*plan.inputs, *plan.feature_columns]}
        for column in by_name.values():
            if not (column.type.is_file or column.name in plan.tokenized_columns):
                values = column.cleaned(arrays.plain(arrays.items_of(table[column.name])[:_ITEMS]))
                values = (column.type.narrow if column.type.is_time else column.type).to_raw(values)
                columns[column.name] = ColumnSample(values, column.type.missing(values))
        return cls(len(table), columns, features)

    def items(self, feature: str) -> np.ndarray:
        """Returns a feature's values, with lists flattened."""
        values = self.features[feature]
        return values.items if isinstance(values, Lists) else values


Samples = Mapping[str, SplitSample]


def train_of(samples: Samples, plan: Plan) -> SplitSample:
    """Returns train's sample, or the first if new data has no train."""
    return samples.get(plan.train) or next(iter(samples.values()))
