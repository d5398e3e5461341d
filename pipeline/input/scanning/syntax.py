"""Finds where lines end and where quoted cells are, in whole arrays of bytes.

Whether a position is inside quotes follows from the runs of quote characters before it:

- An even run changes nothing. It is an empty cell, or escaped quotes.
- An odd run at the start of a cell opens quotes, or closes those that are open.
- Any other odd run closes open quotes, or is a literal as in `5" nail`. Either way it ends outside.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from transforms import kernels
from transforms.columns.arrays import Ints, Mask

LF, CR, SPACE, TAB = b"\n\r \t"


@dataclass(frozen=True)
class Syntax:
    """The characters that shape a file's records.

    Attributes:
        delimiters: The characters that separate cells. Any one of them does.
        lone_returns: Whether a carriage return with no line feed after it ends a line.
        sequence: A delimiter of several characters. It is scanned as a run of `delimiters`.
    """

    delimiters: bytes = b""
    quote: bytes = b""
    lone_returns: bool = False
    sequence: bytes = b""


class TextBlock:
    """Bytes of a file that begin at the start of a line."""

    def __init__(self, data: bytes, syntax: Syntax) -> None:
        self.data, self.syntax = data, syntax
        if syntax.sequence:
            data = data.replace(syntax.sequence, syntax.delimiters * len(syntax.sequence))
        self.codes: NDArray[np.uint8] = np.frombuffer(data, np.uint8)

    @functools.cached_property
    def line_ends(self) -> Ints:
        """The position after each line break."""
        feeds = self._ends_of(LF)
        if not self.syntax.lone_returns or CR not in self.data:
            return feeds
        returns = self._ends_of(CR)
        lone_returns = returns[self.codes.take(returns, mode="clip") != LF]
        return np.sort(np.append(feeds, lone_returns)) if len(lone_returns) else feeds

    @functools.cached_property
    def has_quotes(self) -> bool:
        """Whether any quote character occurs."""
        return bool(self.syntax.quote) and self.syntax.quote in self.data

    @functools.cached_property
    def quote_runs(self) -> tuple[Ints, Ints]:
        """Where each run of quote characters starts and stops."""
        return _runs(self.codes == self.syntax.quote[0])

    @functools.cached_property
    def _space_runs(self) -> tuple[Ints, Ints]:
        return _runs(self.codes == SPACE)

    def quoted(self, positions: Ints, *, inside: bool = False) -> Mask:
        """Tells which positions are in quotes. `inside` says that the block starts in quotes."""
        if not self.has_quotes:
            return np.full(len(positions), inside)
        starts, stops = self.quote_runs
        starts = starts[(stops - starts) % 2 == 1]
        toggles = np.append(False, self.is_boundary(self.before_spaces(starts) - 1))
        steps = np.arange(len(toggles))
        last_reset = np.maximum.accumulate(np.where(toggles, 0, steps))
        states = ((steps - last_reset) % 2 == 1) ^ ((last_reset == 0) & inside)
        return states[np.searchsorted(starts, positions)]

    def record_ends(self, *, inside: bool = False) -> Ints:
        """Returns the indices of those `line_ends` that end a record."""
        return np.flatnonzero(~self.quoted(self.line_ends, inside=inside))

    def record_offsets(self) -> Ints:
        """Returns where each record starts, and where the last whole one ends."""
        return np.append(0, self.line_ends[self.record_ends()])

    def ends_quoted(self, *, inside: bool = False) -> bool:
        """Whether a quote is open at the end."""
        return bool(self.quoted(np.array([len(self.data)]), inside=inside)[0])

    def is_boundary(self, positions: Ints) -> Mask:
        """Tells which positions hold a delimiter or a line break, or lie outside the block."""
        is_separator = np.isin(
            self.codes.take(positions, mode="clip"), [LF, CR, *self.syntax.delimiters]
        )
        return is_separator | (positions < 0) | (positions >= len(self.data))

    def before_spaces(self, positions: Ints) -> Ints:
        """Moves each position back over the spaces that precede it."""
        return self._over_spaces(positions, positions - 1, side=0)

    def after_spaces(self, positions: Ints) -> Ints:
        """Moves each position on over the spaces that start at it."""
        return self._over_spaces(positions, positions, side=1)

    def _ends_of(self, byte: int) -> Ints:
        strings, ends = kernels.strings, np.empty(len(self.codes), np.int32)
        return ends[: strings.find_ends(self.codes, byte, strings.MEMCHR, ends)].astype(np.int64)

    def _over_spaces(self, positions: Ints, neighbours: Ints, side: int) -> Ints:
        within = (neighbours >= 0) & (neighbours < len(self.data))
        spaced = within & (self.codes.take(neighbours, mode="clip") == SPACE)
        if SPACE in self.syntax.delimiters or not spaced.any():
            return positions
        runs = np.searchsorted(self._space_runs[0], neighbours, side="right") - 1
        return np.where(spaced, self._space_runs[side][runs], positions)


def _runs(flags: Mask) -> tuple[Ints, Ints]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]
