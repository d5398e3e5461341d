"""Works on each distinct string once: dictionary encoding, by the kernels' hash table.

Arrow has functions for most of this, which take two to four times as long. No string may be null.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms import kernels
from transforms.columns import arrays
from transforms.columns.arrays import Ints

Indices = NDArray[np.int32]
Strings: TypeAlias = pa.StringArray | pa.BinaryArray


class Index:
    """The distinct strings among some ranges of bytes, numbered by their first appearance.

    Attributes:
        numbers: The number of each range's string.
    """

    def __init__(self, data: NDArray[np.uint8], starts: Indices, stops: Indices) -> None:
        rows, strings = len(starts), kernels.strings
        slots, hashes = np.empty(2 << rows.bit_length(), np.int32), np.empty(rows, np.uint64)
        table = strings.Table(data, slots, hashes, *np.empty((2, rows), np.int32))
        self.numbers = np.empty(rows, np.int32)
        self._count, size = strings.number_all(
            table, arrays.read_only(starts), arrays.read_only(stops), self.numbers
        )
        self._table = table._replace(slots=slots[:size])

    @classmethod
    def of(cls, strings: Strings) -> "Index":
        """Returns the index of an array's values."""
        data, offsets = arrays.buffers_of(strings)
        return cls(data, offsets[:-1], offsets[1:])

    def __len__(self) -> int:
        return self._count

    def strings(self, kind: pa.DataType) -> Strings:
        """Returns the distinct strings."""
        table, rows = self._table, np.arange(self._count, dtype=np.int32)
        return _taken(table.data, table.starts, table.stops, rows, kind)

    def numbers_of(self, wanted: Strings) -> Indices:
        """Returns the number of each wanted string, or -1 if the index does not have it."""
        (data, offsets), numbers = arrays.buffers_of(wanted), np.empty(len(wanted), np.int32)
        kernels.strings.look_up(self._table, data, offsets[:-1], offsets[1:], numbers)
        return numbers


def encoded(strings: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    """As Arrow's `dictionary_encode`."""
    strings = arrays.flat(strings)
    if pa.types.is_dictionary(strings.type):
        return strings
    index = Index.of(strings)
    values = strings if len(index) == len(strings) else index.strings(strings.type)
    return _dictionary(index.numbers, values)


def words(texts: pa.StringArray) -> tuple[pa.DictionaryArray, Ints]:
    """Cuts texts at ASCII white space. Returns all words, and the bounds between the texts."""
    data, offsets = arrays.buffers_of(texts)
    edges = np.empty(int(offsets[-1] - offsets[0]) + len(texts) + 1, np.int32)
    kernels.strings.find_words(data, offsets, edges, bounds := np.empty(len(texts) + 1, np.int64))
    index = Index(data, *edges[: 2 * bounds[-1]].reshape(-1, 2).T.copy())
    return _dictionary(index.numbers, index.strings(texts.type)), bounds


def concatenated(parts: Sequence[pa.DictionaryArray]) -> pa.DictionaryArray:
    """Joins arrays that each have a dictionary of their own."""
    unified = encoded(pa.concat_arrays([part.dictionary for part in parts]))
    numbers, indices = unified.indices.to_numpy(), np.empty(sum(map(len, parts)), np.int32)
    entry = row = 0
    for part in parts:
        kernels.moves.take(numbers[entry:], part.indices.to_numpy(), indices[row:])
        entry, row = entry + len(part.dictionary), row + len(part)
    return _dictionary(indices, unified.dictionary)


def narrowed(array: pa.DictionaryArray) -> pa.DictionaryArray:
    """Drops the dictionary's unused values, and gives the indices the smallest type."""
    indices, values = array.indices.to_numpy().astype(np.int32, copy=False), array.dictionary
    used, new_indices = np.empty((2, len(indices) + 1), np.int32)
    count = kernels.moves.renumber(
        arrays.read_only(indices), np.zeros(len(values), np.int32), used, new_indices
    )
    if count < len(values):
        data, offsets = arrays.buffers_of(values)
        indices = new_indices[:-1]
        values = _taken(data, offsets[:-1], offsets[1:], used[:count], values.type)
    return _dictionary(indices.astype(np.min_scalar_type(count)), values)


def counts(array: pa.DictionaryArray, repeats: Ints | None = None) -> Ints:
    """Returns how often each value of the dictionary is used. A use may count `repeats` times."""
    found = np.zeros(len(array.dictionary), np.int64)
    kernels.moves.count(array.indices.to_numpy(), repeats, found)
    return found


def digests(strings: Strings) -> NDArray[np.uint64]:
    """Returns two rows: the first and the last eight bytes of each string's XXH3-128."""
    halves = np.empty((2, len(strings)), np.uint64)
    kernels.hashes.digest(*arrays.buffers_of(strings), kernels.hashes.XXH3_128, halves)
    return halves.byteswap(inplace=True)  # A digest's bytes are big-endian.


def _taken(
    data: NDArray[np.uint8], starts: Indices, stops: Indices, rows: Indices, kind: pa.DataType
) -> Strings:
    """Returns some ranges of bytes, none of them twice."""
    starts, offsets = arrays.read_only(starts), np.empty(len(rows) + 1, np.int32)
    out = arrays.new_bytes(
        kernels.strings.measure(starts, arrays.read_only(stops), rows, offsets) + 8
    )
    kernels.strings.take(data, starts, rows, offsets, out)
    return pa.Array.from_buffers(kind, len(rows), [None, pa.py_buffer(offsets), pa.py_buffer(out)])


def _dictionary(indices: np.ndarray, values: Strings) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)
