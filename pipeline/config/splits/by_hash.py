"""The method `hash`."""

import numpy as np

from pipeline.config.splits.base import PAST_ALL, ParseValues, Split


class HashSplit(Split):
    """Goes by a hash of the key, so that no row moves as the data grows."""

    is_stable = True

    def fixed_boundaries(self, parse: ParseValues) -> list[tuple[str, int]]:
        names, shares = zip(*self.ranges, strict=True)
        starts = (np.cumsum(shares)[:-1] / sum(shares)).tolist()
        ranks = [min(int(start * 2**64), PAST_ALL) for start in starts]
        return list(zip(names, [0, *ranks], strict=True))
