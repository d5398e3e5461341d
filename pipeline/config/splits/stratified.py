"""The method `stratified`."""

from typing import Any

import pyarrow as pa

from pipeline.config.splits.base import ParseValues, Split
from transforms.columns.raw_column import RawColumn


class StratifiedSplit(Split):
    """Deals rows out at random, in exact counts for each class of the `column` or the label."""

    takes = ("ratios", "key", "column", "folds")
    has_strata = True

    def deciding_column(self, label: str | None) -> str | None:
        return self.column or label

    def check(self, column: RawColumn | None, parse: ParseValues) -> None:
        if not column or column.type.is_fractional or column.shape:
            raise ValueError("split: stratified needs one label, or a `column` that holds classes.")

    def place(self, values: pa.Array, column: RawColumn) -> dict[str, Any]:
        return {"stratum": column.categories(values)}

    def skewed_columns(self) -> set[str]:
        return set()
