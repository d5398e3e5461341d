"""Generates line-aligned files with about the lengths of WMT-14, and words that follow Zipf's law.

Usage: make_pairs.py PAIRS FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import arrays

WORDS, BATCH = 500_000, 100_000


def spellings(random: np.random.Generator) -> pa.Array:
    """Common words are short, as in a real language."""
    lengths = 2 + (np.log(np.arange(WORDS) + 1) / 2).astype(int) + random.integers(0, 3, WORDS)
    letters = random.integers(ord("a"), ord("z") + 1, lengths.sum(), np.uint8)
    return arrays.cut(letters, np.append(0, lengths.cumsum()))


def sentences(words: pa.Array, lengths: np.ndarray, random: np.random.Generator) -> pa.Buffer:
    ranks = (WORDS ** random.random(lengths.sum())).astype(int) - 1
    lists = pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), words.take(ranks))
    return arrays.joined(pc.binary_join_element_wise(pc.binary_join(lists, b" "), b"\n", b""))


def main(pairs: int, folder: Path) -> None:
    random = np.random.default_rng(0)
    english, german = spellings(random), spellings(random)
    with open(folder / "pairs.en", "wb") as source, open(folder / "pairs.de", "wb") as target:
        for start in range(0, pairs, BATCH):
            lengths = random.lognormal(3.15, 0.55, min(BATCH, pairs - start)).clip(1, 250)
            others = lengths * random.lognormal(-0.05, 0.15, len(lengths))
            source.write(sentences(english, lengths.astype(int), random))
            target.write(sentences(german, np.maximum(others.astype(int), 1), random))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
