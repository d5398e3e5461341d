"""Numbers equal strings with a hash table, finds words and lines, and moves strings.

A string is the range of `data` from its entry of `starts` up to its entry of `stops`.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from transforms.kernels.compiling import helper, kernel

Bytes = NDArray[np.uint8]
Positions = NDArray[np.int32]

MEMCHR = ctypes.CDLL(None).memchr
MEMCHR.argtypes, MEMCHR.restype = (ctypes.c_size_t, ctypes.c_int, ctypes.c_size_t), ctypes.c_size_t

_FIRST_SLOTS = 1024


class Table(NamedTuple):
    """A hash table of the distinct strings in `data`, with linear probing.

    Attributes:
        slots: Each holds the number of a string, or -1. Their count is a power of two.
        hashes, starts, stops: These have an entry for each distinct string.
    """

    data: Bytes
    slots: Positions
    hashes: NDArray[np.uint64]
    starts: Positions
    stops: Positions


_wide: Any = np.int64
"""Numba's `int` would leave a 32-bit number as it is."""


@helper
def _word(data: Bytes, start: int, stop: int) -> np.uint64:
    """Returns the first eight bytes of a string as a number, with zeros after its end."""
    word = np.uint64(0)
    if start + 8 > len(data):
        for offset in range(stop - start):
            word |= np.uint64(data[start + offset]) << np.uint64(8 * offset)
        return word
    for offset in range(8):  # The compiler makes one load of this loop.
        word |= np.uint64(data[np.uint64(start) + np.uint64(offset)]) << np.uint64(8 * offset)
    spare_bits = np.uint64(8 * max(start + 8 - stop, 0))
    return word << spare_bits >> spare_bits


@helper
def _hash(data: Bytes, start: int, stop: int) -> np.uint64:
    """Two strings of the same length up to eight have the same hash only if they are equal."""
    state = np.uint64(stop - start) << np.uint64(56)
    while start < stop:
        state = (state ^ _word(data, start, stop)) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
        start += 8
    return state ^ state >> np.uint64(32)


@helper
def _is_entry(table: Table, number: int, data: Bytes, start: int, stop: int) -> bool:
    """Whether a string equals an entry of the table that has the same hash."""
    entry_start, entry_stop = table.starts[np.uint64(number)], table.stops[np.uint64(number)]
    if entry_stop - entry_start != stop - start:
        return False
    for offset in range(0, stop - start - 8, 8):  # The hash vouches for the last word.
        if _word(data, start + offset, stop) != _word(table.data, entry_start + offset, entry_stop):
            return False
    return True


@helper
def _slot_of(table: Table, size: int, hashed: np.uint64, data: Bytes, start: int, stop: int) -> Any:
    """Returns the slot that holds a string, or the free slot that would."""
    mask = np.uint64(size - 1)
    slot = hashed & mask
    while table.slots[slot] >= 0:
        number = table.slots[slot]
        if table.hashes[np.uint64(number)] == hashed and _is_entry(
            table, number, data, start, stop
        ):
            break
        slot = (slot + np.uint64(1)) & mask
    return slot


@helper
def _refill(table: Table, size: int, count: int) -> None:
    """Enters the table's strings into its first `size` slots."""
    for slot in range(size):
        table.slots[slot] = -1
    for number in range(count):
        slot = _wide(table.hashes[number]) & (size - 1)
        while table.slots[slot] >= 0:
            slot = (slot + 1) & (size - 1)
        table.slots[slot] = number


@kernel
def number_all(
    table: Table, starts: Positions, stops: Positions, numbers: Positions
) -> tuple[int, int]:
    """Numbers strings of `table.data` by their first appearance, and fills the empty table.

    Returns the counts of distinct strings and of slots in use. Few slots stay in the cache, so the
    table starts small. It must have at least twice as many slots as there are strings.
    """
    count, size = 0, min(_FIRST_SLOTS, len(table.slots))
    _refill(table, size, count)
    for row in range(len(numbers)):
        start, stop = _wide(starts[row]), _wide(stops[row])
        hashed = _hash(table.data, start, stop)
        slot = _slot_of(table, size, hashed, table.data, start, stop)
        if table.slots[slot] >= 0:
            numbers[row] = table.slots[slot]
            continue
        numbers[row] = table.slots[slot] = count
        table.hashes[count], table.starts[count], table.stops[count] = hashed, start, stop
        count += 1
        if 4 * count > size and size < len(table.slots):
            size = min(4 * size, len(table.slots))
            _refill(table, size, count)
    return count, size


@kernel
def look_up(
    table: Table, data: Bytes, starts: Positions, stops: Positions, numbers: Positions
) -> None:
    """Sets the number that each string has in a table, or -1."""
    for row in range(len(numbers)):
        start, stop = _wide(starts[row]), _wide(stops[row])
        slot = _slot_of(table, len(table.slots), _hash(data, start, stop), data, start, stop)
        numbers[row] = table.slots[slot]


@kernel
def measure(starts: Positions, stops: Positions, rows: Positions, offsets: Positions) -> int:
    """Sets the bounds that some strings have once they are end to end, and returns their bytes."""
    total = offsets[0] = 0
    for position in range(len(rows)):
        row = np.uint64(rows[position])
        total += stops[row] - starts[row]
        offsets[position + 1] = total
    return total


@kernel
def take(data: Bytes, starts: Positions, rows: Positions, offsets: Positions, out: Bytes) -> None:
    """Copies the strings that `measure` has measured. `out` needs eight bytes to spare."""
    for position in range(len(rows)):
        start, at = _wide(starts[np.uint64(rows[position])]), _wide(offsets[position])
        stop = start + offsets[position + 1] - at
        while start < stop:
            word = _word(data, start, start + 8 if start + 8 <= len(data) else stop)
            for offset in range(8):
                out[np.uint64(at) + np.uint64(offset)] = word >> np.uint64(8 * offset)
            start, at = start + 8, at + 8


@kernel
def find_words(
    data: Bytes, offsets: Positions, edges: Positions, bounds: NDArray[np.int64]
) -> None:
    """Cuts strings at ASCII white space.

    Args:
        edges: Gets each word's start and stop in turn. It needs one entry to spare.
        bounds: Gets the bounds between the words of each string.
    """
    count = bounds[0] = 0
    for row in range(len(offsets) - 1):
        for position in range(offsets[row], offsets[row + 1]):
            byte = data[np.uint64(position)]
            is_in_word = (byte != ord(" ")) & ((byte < ord("\t")) | (byte > ord("\r")))
            edges[np.uint64(count)] = position  # Writing always is faster than a branch.
            count += is_in_word ^ (count & 1)
        edges[count] = offsets[row + 1]
        count += count & 1
        bounds[row + 1] = count // 2


@kernel
def find_ends(data: Bytes, byte: int, memchr: Any, ends: Positions) -> int:
    """Sets the position after each occurrence of a byte, and returns their count."""
    count, start, base = 0, 0, _wide(data.ctypes.data)
    while True:
        found = _wide(memchr(base + start, byte, len(data) - start))
        if not found:
            return count
        ends[count] = start = found - base + 1
        count += 1
