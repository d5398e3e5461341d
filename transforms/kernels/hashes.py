"""The loops of row hashes: XXH3, SplitMix64, sums, and the search for cells that spell numbers."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numpy.typing import NDArray
from xxhash import _xxhash  # type: ignore[attr-defined]

from transforms.kernels.compiling import helper, kernel

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

XXH3_128 = ctypes.cast(ctypes.CDLL(_xxhash.__file__).XXH3_128bits, ctypes.c_void_p).value
"""The address of the xxhash library's function."""


@extending.intrinsic
def _call_for_pair(_: Any, function: Any, first: Any, second: Any) -> Any:
    """Calls a C function that takes two words and returns a struct of two. Numba itself cannot."""
    word, result_type = ir.IntType(64), types.UniTuple(types.uint64, 2)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(ir.LiteralStructType([word, word]), [word, word])
        pair = builder.call(
            builder.inttoptr(arguments[0], function_type.as_pointer()), arguments[1:]
        )
        halves = [builder.extract_value(pair, half) for half in range(2)]
        return context.make_tuple(builder, result_type, halves)

    return result_type(types.uint64, types.uint64, types.uint64), generate


@kernel
def digest(data: NDArray[np.uint8], offsets: NDArray[np.int32], xxh3_128: int, out: Hashes) -> None:
    """Sets the two rows of `out` to the high and the low half of each string's XXH3-128."""
    for row in range(len(offsets) - 1):
        start, size = data.ctypes.data + np.uint64(offsets[row]), offsets[row + 1] - offsets[row]
        out[1, row], out[0, row] = _call_for_pair(xxh3_128, start, size)


@helper
def _mixed(value: np.uint64) -> np.uint64:
    value += np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@kernel
def mix(values: Hashes) -> None:
    """Applies SplitMix64's step to each value."""
    for position in range(len(values)):
        values[position] = _mixed(values[position])


@kernel
def add_terms(
    totals: Hashes, cells: Hashes, rows: NDArray[np.int32] | None, salt: np.uint64, zero: np.uint64
) -> None:
    """Adds to each row's total the salted and mixed hash of its cell.

    Args:
        rows: The position of each row's hash among `cells`, unless that is the row's own.
        zero: The hash that adds nothing.
    """
    zero_term = _mixed(zero ^ salt)
    for row in range(len(totals)):
        cell = cells[row] if rows is None else cells[np.uint64(rows[row])]
        totals[row] += _mixed(cell ^ salt) - zero_term


@kernel
def find_numerals(
    data: NDArray[np.uint8], offsets: NDArray[np.int32], is_allowed: Mask, found: Mask
) -> None:
    """Marks the strings that have only allowed bytes, and between those at most one `e` or `E`."""
    for row in range(len(found)):
        start, stop = np.int64(offsets[row]), np.int64(offsets[row + 1])
        exponents, found[row] = 0, True
        for position in range(start, stop):
            byte = data[np.uint64(position)]
            if not is_allowed[byte]:
                exponents += 1
                if byte | 0x20 != ord("e") or exponents > 1 or position in (start, stop - 1):
                    found[row] = False
                    break
