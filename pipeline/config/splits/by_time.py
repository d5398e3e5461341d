"""The method `time`."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.config.durations import earlier, seconds_in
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
        cuts = self.cuts or {}
        is_meant = any(re.fullmatch(r"-\d+ ?[a-z]+", str(cut)) for cut in cuts.values())
        if is_meant and (len(self._spans) < len(cuts) or not (column and column.type.is_time)):
            raise ValueError(
                "split.cuts: to count back from the latest row, the column must be a timestamp, and"
                " every cut a duration in s, m, h, d or w, such as -7d."
            )
        starts = list(map(seconds_in, self._spans.values())) or parse(cuts.values()).to_pylist()
        if len(set(starts)) < len(cuts):
            raise ValueError("split.cuts: two splits start at the same time.")

    def place(self, values: pa.Array, column: RawColumn) -> dict[str, Any]:
        return {"rank": time_ranks(values)}

    def fixed_boundaries(self, parse: ParseValues) -> list[tuple[str, int]] | None:
        if not self.cuts or self.counts_back:
            return None
        return self._starting_at(parse(self.cuts.values()))

    @property
    def counts_back(self) -> bool:
        return bool(self._spans)

    def counted_back(self, highest_rank: int, zone: str | None = None) -> list[tuple[str, int]]:
        latest = np.array([_time_of(highest_rank) if highest_rank else 0], np.int64)
        starts = [earlier(latest, span, zone)[0] + 1 for span in self._spans.values()]
        return self._starting_at(pa.array(starts))

    def keeps_train_of(self, before: Split, parse: ParseValues) -> bool:
        """Cuts may move forward, as they do in a rolling refit."""
        if not (isinstance(before, TimeSplit) and self.cuts and before.cuts):
            return super().keeps_train_of(before, parse)
        if (self.column, self.counts_back) != (before.column, before.counts_back):
            return False
        now, then = (
            (split.fixed_boundaries(parse) or split.counted_back(2**63))[1][1]
            for split in (self, before)
        )
        return now >= then

    @property
    def _spans(self) -> dict[str, str]:
        """The duration of each cut that is a negative one."""
        spans = {
            name: str(cut)[1:] for name, cut in (self.cuts or {}).items() if str(cut)[:1] == "-"
        }
        return {name: span for name, span in spans.items() if seconds_in(span)}

    def _starting_at(self, times: pa.Array) -> list[tuple[str, int]]:
        cuts = sorted(zip(time_ranks(times).tolist(), self.cuts or (), strict=True))
        return [(self.train, 0), *((name, rank) for rank, name in cuts)]


def time_ranks(times: pa.Array) -> Hashes:
    """Returns unsigned numbers in the order of the times."""
    bits = (times.to_numpy().astype(np.float64) + 0.0).view(np.uint64)
    return np.where(bits >> np.uint64(63), ~bits, bits | np.uint64(2**63))


def _time_of(rank: int) -> float:
    bits = rank - 2**63 if rank >= 2**63 else 2**64 - 1 - rank
    return float(np.uint64(bits).view(np.float64))
