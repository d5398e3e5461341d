"""A uniform sample of one split, before and after the graph."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline import arrays
from pipeline.parsing import raw
from pipeline.plan import Plan
from transforms.tensors import Lists, Values

ROWS, _ITEMS = 5000, 100_000


@dataclass(frozen=True)
class Sample:
    """The first rows of a shuffled split.

    Attributes:
        columns: Cleaned raw values. Of a list they are the items, and images are left out.
    """

    rows: int
    columns: dict[str, pa.Array]
    features: dict[str, Values]

    @classmethod
    def of(cls, table: pa.Table, features: dict[str, Values], plan: Plan) -> "Sample":
        columns = {}
        for column in plan.inputs:
            if column.type != "image":
                values = arrays.items_of(table[column.name])[:_ITEMS]
                if pa.types.is_dictionary(values.type):
                    values = values.dictionary_decode()
                columns[column.name] = raw.cleaned(values, column)
        return cls(len(table), columns, features)

    def items(self, feature: str) -> np.ndarray:
        values = self.features[feature]
        return values.items if isinstance(values, Lists) else values
