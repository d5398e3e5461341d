"""Finds the ranks that divide rows in exact proportions, without sorting them in one place.

A histogram of the ranks' high bits tells which bin each boundary falls in. A second pass counts the
ranks in those bins alone, and finds the boundary among them.
"""

from collections.abc import Iterable, Iterator, Sequence

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.runtime import exactly_once as once
from pipeline.splits.base import PAST_ALL
from transforms import arrays

RANKS = pa.schema({"stratum": pa.string(), "rank": pa.uint64(), "count": pa.int64()})

Boundaries = dict[str, list[int]]
"""For each stratum, the lowest rank of each split after the first."""

_Targets = dict[str, list[tuple[int, int] | None]]
"""For each stratum and boundary, its bin and how many rows of that bin come before it."""


class FindBoundaries(beam.PTransform):
    """Turns tables in the schema `RANKS` into one `Boundaries`. Equal ranks stay together."""

    def __init__(self, shares: Sequence[float], bin_bits: int) -> None:
        super().__init__()
        self._shares, self._shift = shares, 64 - bin_bits

    def expand(self, ranks: beam.PCollection) -> beam.PCollection:
        bins = ranks | once.Map(binned, self._shift) | "Add bins" >> once.Combine(added)
        wanted = beam.pvalue.AsSingleton(bins | once.Apply(targets, self._shares))
        near = ranks | once.Map(candidates, self._shift, wanted) | once.Combine(added)
        return near | once.Apply(boundaries, self._shift, wanted)


def quotas(rows: int, shares: Sequence[float]) -> arrays.Ints:
    """Divides rows by largest remainder. The first share gets at least one."""
    exact = np.round(np.array(shares) / sum(shares) * rows, 6)
    counts = exact.astype(np.int64)
    counts[np.argsort(counts - exact, kind="stable")[: rows - counts.sum()]] += 1
    if rows and not counts[0]:
        counts[counts.argmax()] -= 1
        counts[0] = 1
    return counts


def added(tables: Iterable[pa.Table]) -> pa.Table:
    """Adds up the counts of equal ranks."""
    table = pa.concat_tables([RANKS.empty_table(), *tables])
    sums = table.group_by(["stratum", "rank"], use_threads=False).aggregate([("count", "sum")])
    return pa.table([sums["stratum"], sums["rank"], sums["count_sum"]], RANKS)


def binned(ranks: pa.Table, shift: int) -> pa.Table:
    """Returns a histogram of the ranks, with their high bits as the `rank`."""
    return added([ranks.set_column(1, "rank", _bins(ranks, shift))])


def targets(bins: pa.Table, shares: Sequence[float]) -> _Targets:
    """Tells from the histogram where each boundary lies."""
    found: _Targets = {}
    for stratum, ranks, counts in _strata(bins):
        ends = counts.cumsum()
        starts = quotas(int(ends[-1]), shares).cumsum()[:-1]
        found[stratum] = [
            (int(ranks[at]), int(start - ends[at] + counts[at])) if at < len(ranks) else None
            for start, at in zip(starts, ends.searchsorted(starts, side="right"), strict=True)
        ]
    return found


def candidates(ranks: pa.Table, shift: int, wanted: _Targets) -> pa.Table:
    """Keeps the ranks in the bins that hold a boundary."""
    pairs = [f"{one[0]} {stratum}" for stratum in wanted for one in wanted[stratum] if one]
    keys = pc.binary_join_element_wise(_bins(ranks, shift).cast(pa.string()), ranks["stratum"], " ")
    return added([ranks.filter(pc.is_in(keys, pa.array(pairs, pa.string())))])


def boundaries(near: pa.Table, shift: int, wanted: _Targets) -> Boundaries:
    """Finds each boundary among the ranks of its bin."""
    found = {stratum: [PAST_ALL] * len(places) for stratum, places in wanted.items()}
    for stratum, ranks, counts in _strata(near):
        for index, place in enumerate(wanted[stratum]):
            if place:
                inside = ranks >> np.uint64(shift) == place[0]
                at = counts[inside].cumsum().searchsorted(place[1], side="right")
                found[stratum][index] = int(ranks[inside][at])
    return found


def _bins(ranks: pa.Table, shift: int) -> pa.Array:
    return pa.array(ranks["rank"].to_numpy() >> np.uint64(shift))


def _strata(table: pa.Table) -> Iterator[tuple[str, np.ndarray, arrays.Ints]]:
    table = table.sort_by([("stratum", "ascending"), ("rank", "ascending")])
    strata = arrays.flat(table["stratum"]).dictionary_encode()
    ranks, counts = table["rank"].to_numpy(), table["count"].to_numpy()
    bounds = arrays.runs(strata.indices.to_numpy())
    for stratum, start, stop in zip(strata.dictionary, bounds[:-1], bounds[1:], strict=True):
        yield stratum.as_py(), ranks[start:stop], counts[start:stop]
