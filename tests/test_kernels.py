"""The kernels against NumPy and Python. All tests run them with Numba's bounds checks on."""

import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import kernels
from pipeline.rows import hashing
from tests.harness import ROOT
from transforms.columns import arrays


def test_an_index_out_of_bounds_is_an_error_here():
    with pytest.raises(IndexError):
        kernels.moves.take(np.zeros(2, np.int32), np.array([2], np.int32), np.zeros(1, np.uint8))


def test_mixing_gives_the_first_numbers_of_splitmix64():
    states = np.array([0, 0x9E3779B97F4A7C15], np.uint64)
    assert hashing.mix(states).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


@given(st.lists(st.integers(0, 2**64 - 1), min_size=1), st.integers(0, 2**64 - 1))
def test_terms_are_added_for_each_row(cells, salt):
    cells, salt = np.array(cells, np.uint64), np.uint64(salt)
    rows = np.arange(len(cells), dtype=np.int32)[::-1].copy()
    totals, terms = cells.copy(), hashing.mix(cells ^ salt) - hashing.mix(cells[:1] ^ salt)
    kernels.hashes.add_terms(totals, cells, rows, salt, cells[0])
    kernels.hashes.add_terms(totals, cells, None, salt, cells[0])
    np.testing.assert_array_equal(totals, cells + terms[rows] + terms)


@given(st.lists(st.text("01eExé", max_size=4), min_size=2))
def test_numerals_are_those_of_a_pattern(words):
    text, found = pa.array(words)[1:], np.empty(len(words) - 1, bool)
    data, is_digit = np.frombuffer(arrays.joined(text), np.uint8), np.isin(range(256), list(b"01"))
    kernels.hashes.find_numerals(data, arrays.offsets_of(text), is_digit, found)
    assert found.tolist() == [bool(re.fullmatch(r"\d*|\d+[eE]\d+", word)) for word in words[1:]]


@given(st.lists(st.integers(0, 9)))
def test_moves_equal_numpys(indices):
    matrix, by_column = (
        np.arange(30, dtype=np.uint64).reshape(10, 3),
        np.empty((3, len(indices)), np.uint64),
    )
    kernels.moves.take_as_columns(matrix, np.array(indices, np.int64), by_column)
    np.testing.assert_array_equal(by_column, matrix[indices].T)

    indices, (numbers, used) = np.array(indices, np.int32), np.zeros((2, 10), np.int32)
    count, narrow = kernels.moves.renumber(indices, numbers, used), np.empty(len(indices), np.uint8)
    kernels.moves.take(numbers, indices, narrow)
    np.testing.assert_equal((used[:count], narrow), np.unique(indices, return_inverse=True))


@pytest.mark.slow
def test_reading_an_output_loads_no_compiler():
    script = """if True:
        import sys, pipeline
        data = pipeline.Dataset("tests/fixtures/format-5")
        next(data.numpy("train", 8)), data.transform([{"customer_id": 1}])
        assert "numba" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
