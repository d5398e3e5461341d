"""The number of tokens in each split, and the lengths of its records."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pipeline.output.manifest import Manifest


@dataclass(frozen=True)
class TokenLengths:
    """One feature in one split. The lengths are exact, and leave out padding.

    Attributes:
        cut: How many rows were truncated.
    """

    feature: str
    split: str
    tokens: int
    median: int
    percentile_95: int
    longest: int
    cut: int


def token_counts(manifest: Manifest) -> Iterator[TokenLengths]:
    """Yields the token lengths, split by split, of each feature that is one list of tokens."""
    for name, feature in manifest.features.items():
        holds_tokens = feature.chain and feature.parsed_ops[-1].gives == "tokens"
        for split, entry in manifest.splits.items():
            if not (holds_tokens and len(feature.shape) == 1 and name in entry.lengths):
                continue
            lengths, records = np.array(entry.lengths[name]).T
            quantiles = np.quantile(lengths, [0.5, 0.95, 1], weights=records, method="inverted_cdf")
            median, high, longest = map(int, quantiles)
            cut = (entry.cut or {}).get(name, 0)
            yield TokenLengths(name, split, int(lengths @ records), median, high, longest, cut)
