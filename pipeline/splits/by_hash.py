"""The method `hash`."""

import numpy as np

from pipeline.splits.base import PAST_ALL, ParseValues, Split


class HashSplit(Split):
    """Ranks a row by a hash of its key. The boundaries are fixed, so no row moves as data grows."""

    takes = ("ratios", "key", "hash_as")
    by_value = is_stable = True

    def fixed_boundaries(self, parse: ParseValues) -> dict[str, int]:
        shares = list(self.shares.values())
        starts = (np.cumsum(shares)[:-1] / sum(shares)).tolist()
        ranks = [min(int(start * 2**64), PAST_ALL) for start in starts]
        return dict(zip(self.names[1:], ranks, strict=True))

    def skewed_columns(self, all_columns: int) -> set[str]:
        return set(self.key) if self.key and len(self.key) < all_columns else set()
