"""The method `column`."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.splits.base import Split, check_names
from pipeline.errors import DataError
from transforms.columns.raw_column import RawColumn


class ColumnSplit(Split):
    """Sends each row to the split that its `column` names, in lower case."""

    takes = ("column",)
    needs_column = names_splits = True

    def place(self, values: pa.Array, column: RawColumn) -> dict[str, Any]:
        names = pc.utf8_lower(column.categories(values))
        try:
            check_names(names.unique().to_pylist())
        except ValueError as error:
            raise DataError(f"Column {column.name!r} names the splits, but {error}.") from None
        return {"split": pc.if_else(pc.equal(names, self.train.lower()), self.train, names)}
