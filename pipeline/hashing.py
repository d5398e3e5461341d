"""The hashes that decide a row's split and its place. Changing one changes every output."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from pipeline.formats.encodings.protobuf import as_field
from pipeline.names import folded
from transforms import arrays

Hashes = NDArray[np.uint64]

SPLIT_SALT, ORDER_SALT, FOLD_SALT, PIECE_SALT = 1, 2, 3, 4


def row_bytes(columns: Mapping[str, pa.Array]) -> pa.BinaryArray:
    """Returns each row's values as bytes that the order and case of the names do not change."""
    values = [columns[name] for name in sorted(columns, key=lambda name: (folded(name), name))]
    pieces = [one.view(pa.binary()) for one in values if pa.types.is_string(one.type)]
    for kind in pa.int64(), pa.float32():
        if numbers := [one.to_numpy() for one in values if one.type == kind]:
            pieces.append(arrays.rows_as_bytes(np.column_stack(numbers)))
    plain = (pa.string(), pa.int64(), pa.float32())
    pieces += [_bytes_of(one) for one in values if one.type not in plain]
    return pc.binary_join_element_wise(*pieces, b"\xff")  # No UTF-8 text holds this byte.


def _bytes_of(values: pa.Array) -> pa.BinaryArray:
    """Puts each value's length before it, so that no two rows run together in the same way."""
    if arrays.is_numeric(values):
        return arrays.rows_as_bytes(values.to_numpy())
    if arrays.is_list(values.type):
        items, bounds = arrays.unlisted(values)
        values = arrays.regrouped(_bytes_of(items), bounds)
    return as_field(values.view(pa.binary()))


def digests(rows: pa.BinaryArray) -> tuple[Hashes, Hashes]:
    """Returns the two halves of each row's XXH3-128."""
    halves = np.frombuffer(b"".join(map(xxhash.xxh3_128_digest, arrays.each_value(rows))), "<u8")
    return halves[::2], halves[1::2]


def mix(values: NDArray[np.integer]) -> Hashes:
    """SplitMix64's step, which maps distinct values to distinct, unrelated ones."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ mixed >> np.uint64(31)


def draw(hashes: Hashes, seed: int, salt: int, copies: NDArray[np.int64] | None = None) -> Hashes:
    """Returns a uniform number for each hash, and for each copy of it, that the seed decides."""
    drawn = mix(hashes ^ mix(mix(np.array([seed])) + np.uint64(salt)))
    return drawn if copies is None else mix(drawn + copies.astype(np.uint64))


def scaled(hashes: Hashes, count: int | NDArray[np.int64]) -> NDArray[np.int64]:
    """Maps hashes onto 0..count-1, keeping their order."""
    products = (hashes >> np.uint64(32)) * np.asarray(count, np.uint64)
    return (products >> np.uint64(32)).astype(np.int64)


def of_place(file_number: int, line: int) -> int:
    """Returns an evenly spread number for the block of rows that starts on a line."""
    return int(mix(mix(np.array([file_number])) + np.uint64(line))[0]) >> 1
