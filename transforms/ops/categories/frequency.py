"""The op that replaces a category by how common it is."""

from typing import Any

import numpy as np
import pyarrow as pa

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor
from transforms.ops.base import CATEGORIES, Op
from transforms.ops.categories import by_key
from transforms.ops.categories.vocabulary import FIRST_ID
from transforms.summaries.base import TrainValues
from transforms.summaries.counts import TokenCounts


class Frequency(Op):
    """Gives how often a value occurs in train, and 0 for a missing or unknown one.

    Attributes:
        share: Whether to divide by the number of train's values.
    """

    takes = (*CATEGORIES, "ids")
    gives = "float"

    share: bool = False

    @property
    def summary(self) -> TokenCounts:
        return TokenCounts(TrainValues.value_counts, _all_tokens)

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        keys, rows = by_key.numbered(fitting.summary["token"])
        by_key.check_size(fitting, len(keys), 1)
        counts = np.bincount(rows, fitting.summary["count"].to_numpy(), FIRST_ID + len(keys))
        table = counts / max(counts.sum(), 1) if self.share else counts
        return by_key.store(fitting, keys, table.astype(np.float32))

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return by_key.look_up(by_key.table_of(fitted), values, fitted)


def _all_tokens(counts: pa.Table) -> pa.Table:
    return counts
