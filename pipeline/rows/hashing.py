"""The hashes that decide a row's split and its place. Changing one changes every output."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from transforms import kernels
from transforms.columns import arrays

Hashes = NDArray[np.uint64]

SPLIT_SALT, ORDER_SALT, FOLD_SALT, PIECE_SALT, COPY_SALT, SAMPLE_SALT = 1, 2, 3, 4, 5, 6
_SAMPLED_HASHES = 4096


def mix(values: NDArray[np.integer]) -> Hashes:
    """Applies SplitMix64's step, which maps distinct values to distinct, unrelated hashes."""
    mixed = values.astype(np.uint64, order="C")
    kernels.hashes.mix(mixed.reshape(-1))
    return mixed


def draw(hashes: Hashes, seed: int, salt: int, copies: NDArray[np.int64] | None = None) -> Hashes:
    """Returns a uniform pseudo-random number for each hash, decided by the seed and the salt.

    With `copies`, equal hashes that have different copy numbers get different results.
    """
    drawn = mix(hashes ^ mix(mix(np.array([seed])) + np.uint64(salt)))
    return drawn if copies is None else mix(drawn + copies.astype(np.uint64))


def scaled(hashes: Hashes, count: int | NDArray[np.int64]) -> NDArray[np.int64]:
    """Maps hashes onto 0..count-1, keeping their order."""
    products = (hashes >> np.uint64(32)) * np.asarray(count, np.uint64)
    return (products >> np.uint64(32)).astype(np.int64)


def of_place(file_number: int, line: int) -> int:
    """Returns an evenly spread number for the block of rows that starts on a line."""
    return int(mix(mix(np.array([file_number])) + np.uint64(line))[0]) >> 1


@dataclass(frozen=True)
class DistinctSample:
    """The lowest distinct hashes of some rows, each with its number of rows.

    This is a uniform sample of the distinct values. It does not depend on the order of merging.
    """

    hashes: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    counts: arrays.Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, hashes: Hashes) -> "DistinctSample":
        """Returns the sample of some rows, given one hash for each row."""
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls(distinct[:_SAMPLED_HASHES].copy(), counts[:_SAMPLED_HASHES].copy())

    @classmethod
    def merge(cls, parts: Sequence["DistinctSample"]) -> "DistinctSample":
        """Returns the sample that `of` would give for the rows of all parts together."""
        parts = [cls(), *parts]
        distinct, places = np.unique(
            np.concatenate([part.hashes for part in parts]), return_inverse=True
        )
        counts = np.bincount(places, np.concatenate([part.counts for part in parts]))
        return cls(distinct[:_SAMPLED_HASHES], counts[:_SAMPLED_HASHES].astype(np.int64))

    @property
    def distinct(self) -> int:
        """The number of distinct values. From 4,096 on, it is an estimate within about 2%."""
        if len(self.hashes) < _SAMPLED_HASHES:
            return len(self.hashes)
        return round((_SAMPLED_HASHES - 1) * 2**64 / int(self.hashes[-1]))
