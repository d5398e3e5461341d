"""Finds the ranks that divide rows in exact proportions, without sorting them in one place.

A histogram of the ranks' high bits tells which bin each boundary falls in. A second pass counts the
ranks in those bins alone, and finds the boundary among them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.splits.base import PAST_ALL
from pipeline.rows.hashing import Hashes
from pipeline.runtime import checked
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask

RANKS = pa.schema({"stratum": pa.string(), "rank": pa.uint64(), "count": pa.int64()})


@dataclass(frozen=True)
class Boundaries:
    """The lowest rank of each range after the first, with a row of `ranks` for each stratum.

    Attributes:
        names: The split of each range.
    """

    names: Sequence[str]
    strata: pa.StringArray
    ranks: Hashes

    @classmethod
    def of_all_rows(cls, ranges: Sequence[tuple[str, int]]) -> "Boundaries":
        """Returns the boundaries of a split without strata, given each range's lowest rank."""
        names, starts = zip(*ranges, strict=True)
        return cls(names, pa.array([""]), np.array([starts[1:]], np.uint64))

    def splits_of(self, ranks: pa.Table) -> pa.StringArray:
        """Returns the split of the last boundary that each row's rank has reached.

        A row of an unknown stratum reaches no boundary.
        """
        unreachable = np.full((1, self.ranks.shape[1]), PAST_ALL, np.uint64)
        strata = pc.index_in(ranks["stratum"], self.strata).fill_null(len(self.strata))
        row_boundaries = np.concatenate([self.ranks, unreachable])[strata.to_numpy()]
        reached = (ranks["rank"].to_numpy()[:, None] >= row_boundaries).sum(axis=1)
        return pa.array(self.names).take(reached)


@dataclass(frozen=True)
class WantedBoundaries:
    """Where to look for the boundaries. Each matrix has a row for each stratum.

    Attributes:
        exists: Whether any row lies past the boundary.
        bins, before: The boundary's bin, and how many rows of that bin come before the boundary.
    """

    strata: pa.StringArray
    exists: Mask
    bins: Hashes
    before: Ints

    def keys(self, strata: pa.ChunkedArray, bins: Hashes) -> Hashes:
        """Returns a number for each pair of a stratum and a bin, which sorts as the pair does."""
        return _keys(pc.index_in(strata, self.strata).to_numpy(), bins)

    @property
    def own_keys(self) -> Hashes:
        """The `keys` of the bins that hold a boundary."""
        return _keys(np.nonzero(self.exists)[0], self.bins[self.exists])


class FindBoundaries(beam.PTransform):
    """Turns tables in the schema `RANKS` into one `Boundaries`. Equal ranks stay together."""

    def __init__(self, ranges: Sequence[tuple[str, float]], bin_bits: int) -> None:
        super().__init__()
        self._names, self._shares = zip(*ranges, strict=True)
        self._shift = 64 - bin_bits

    def expand(self, ranks: beam.PCollection) -> beam.PCollection:
        bins = ranks | checked.Map(binned, self._shift) | "Add bins" >> checked.Combine(added)
        wanted = bins | checked.Apply(targets, self._shares)
        near = ranks | checked.Map(candidates, self._shift, wanted) | checked.Combine(added)
        return near | checked.Apply(boundaries, self._shift, wanted, self._names)


def quotas(rows: Ints, shares: Sequence[float]) -> Ints:
    """Returns how many of each stratum's rows each share gets, by the largest remainder method.

    The first share gets at least one row.
    """
    exact = np.round(np.array(shares) / sum(shares) * rows[:, None], 6)
    counts = exact.astype(np.int64)
    by_remainder = np.argsort(counts - exact, kind="stable")
    counts += np.argsort(by_remainder) < (rows - counts.sum(axis=1))[:, None]
    starved = np.flatnonzero(counts[:, 0] == 0)
    counts[starved, counts[starved].argmax(axis=1)] -= 1
    counts[starved, 0] = 1
    return counts


def added(tables: Iterable[pa.Table]) -> pa.Table:
    """Adds up the counts of equal ranks."""
    return arrays.summed(pa.concat_tables([RANKS.empty_table(), *tables]))


def binned(ranks: pa.Table, shift: int) -> pa.Table:
    """Returns a histogram of the ranks, with their high bits as the `rank`."""
    return added([ranks.set_column(1, "rank", pa.array(_bins(ranks, shift)))])


def targets(bins: pa.Table, shares: Sequence[float]) -> WantedBoundaries:
    """Returns the bin of the histogram in which each boundary lies."""
    encoded = arrays.flat(bins["stratum"]).dictionary_encode()
    strata, bin_numbers = encoded.indices.to_numpy(), bins["rank"].to_numpy()
    order = np.argsort(_keys(strata, bin_numbers))
    # Row numbers run on from one stratum into the next.
    bin_starts = arrays.bounds_of(bins["count"].to_numpy()[order])
    stratum_starts = bin_starts[arrays.runs(strata[order])]
    counts = quotas(np.diff(stratum_starts), shares)
    starts = stratum_starts[:-1, None] + counts.cumsum(axis=1)[:, :-1]
    boundary_bins = bin_starts[:-1].searchsorted(starts, side="right") - 1
    exists = starts < stratum_starts[1:, None]
    return WantedBoundaries(
        encoded.dictionary,
        exists,
        bin_numbers[order][boundary_bins],
        starts - bin_starts[boundary_bins],
    )


def candidates(ranks: pa.Table, shift: int, wanted: WantedBoundaries) -> pa.Table:
    """Keeps the ranks in the bins that hold a boundary."""
    keys = wanted.keys(ranks["stratum"], _bins(ranks, shift))
    return added([ranks.filter(pc.is_in(keys, pa.array(wanted.own_keys)))])


def boundaries(
    near: pa.Table, shift: int, wanted: WantedBoundaries, names: Sequence[str]
) -> Boundaries:
    """Finds each boundary among the ranks of its bin."""
    keys, ranks = wanted.keys(near["stratum"], _bins(near, shift)), near["rank"].to_numpy()
    order = np.lexsort([ranks, keys])
    rank_starts = arrays.bounds_of(near["count"].to_numpy()[order])
    bin_starts = rank_starts[keys[order].searchsorted(wanted.own_keys)]
    positions = (
        rank_starts.searchsorted(bin_starts + wanted.before[wanted.exists], side="right") - 1
    )
    boundary_ranks = np.full(wanted.exists.shape, PAST_ALL, np.uint64)
    boundary_ranks[wanted.exists] = ranks[order][positions]
    return Boundaries(names, wanted.strata, boundary_ranks)


def _bins(ranks: pa.Table, shift: int) -> Hashes:
    return ranks["rank"].to_numpy() >> np.uint64(shift)


def _keys(strata: np.ndarray, bins: Hashes) -> Hashes:
    """Packs a stratum and a bin into one number. A bin has 32 bits at most."""
    return strata.astype(np.uint64) << np.uint64(32) | bins
