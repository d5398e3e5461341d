"""The op that stores a column as it is."""

import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import TYPES
from transforms.columns.raw_column import RawColumn
from transforms.fitting import FittedValues
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import KeepsClasses

_CLASS_NUMBERS = range(-1, 100)


class Keep(KeepsClasses):
    """Stores the value as it is. A row with a missing int is rejected, unless there is a `fill`."""

    takes = tuple(TYPES)
    reads = "raw"

    def output_type(self, taken: str) -> str:
        return taken

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return tf.identity(values)

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return values

    def classes_of(self, labels: pa.Array, column: RawColumn) -> pa.Array | None:
        """A small whole number may be a class."""
        if column.shape or column.type.name not in ("int", "bool"):
            return None
        numbers = labels.to_numpy()
        is_small = (numbers >= _CLASS_NUMBERS.start) & (numbers < _CLASS_NUMBERS.stop)
        return pc.if_else(is_small, column.categories(labels), "")
