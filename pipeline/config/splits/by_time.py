"""The method `time`."""

from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.config.splits.base import ParseValues, Split
from pipeline.rows.hashing import Hashes
from transforms.columns.raw_column import RawColumn


class TimeSplit(Split):
    """Puts the earliest rows in train, and the others after it. Equal times stay together."""

    takes = ("ratios", "column", "cuts")
    needs_column = is_chronological = True
    histogram_bits = 32  # Times crowd into a few of float64's exponents.

    def check(self, column: RawColumn | None, parse: ParseValues) -> None:
        if column and column.type.is_text:
            raise ValueError(f"split: the time column {column.name!r} is a string. Set its type.")
        if self.cuts and len(parse(self.cuts.values()).unique()) < len(self.cuts):
            raise ValueError("split.cuts: two splits start at the same time.")

    def place(self, values: pa.Array, column: RawColumn) -> dict[str, Any]:
        return {"rank": time_ranks(values)}

    def fixed_boundaries(self, parse: ParseValues) -> list[tuple[str, int]] | None:
        if not self.cuts:
            return None
        ranks = time_ranks(parse(self.cuts.values())).tolist()
        cuts = sorted(zip(ranks, self.cuts, strict=True))
        return [(self.train, 0), *((name, rank) for rank, name in cuts)]


def time_ranks(times: pa.Array) -> Hashes:
    """Returns unsigned numbers in the order of the times."""
    bits = (times.to_numpy().astype(np.float64) + 0.0).view(np.uint64)
    return np.where(bits >> np.uint64(63), ~bits, bits | np.uint64(2**63))
