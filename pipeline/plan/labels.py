"""A label, bound to its column and its feature."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from transforms.columns.raw_column import RawColumn
from transforms.features.dag import Dag, Feature
from transforms.ops.interfaces import KeepsClasses


@dataclass(frozen=True)
class BoundLabel:
    """What a model is to predict.

    Attributes:
        feature: How it is made, unless the user's function makes it.
    """

    name: str
    column: RawColumn
    feature: Feature | None = None

    @classmethod
    def of(cls, name: str, dag: Dag, columns: Mapping[str, RawColumn]) -> "BoundLabel":
        """Returns the label that is stored under a name."""
        feature = dag.features.get(name)
        return cls(name, feature.columns[0] if feature else columns[name], feature)

    def classes_of(self, labels: pa.Array) -> pa.Array | None:
        """Returns the class of each cleaned value, if the label has classes."""
        op = self.feature.ops[0] if self.feature and self.feature.column else None
        return op.classes_of(labels, self.column) if isinstance(op, KeepsClasses) else None
