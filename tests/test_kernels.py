"""The kernels against NumPy and Python. All tests run them with Numba's bounds checks on."""

import collections
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from pipeline.input.scanning.syntax import Syntax, TextBlock
from pipeline.prepare.taking import taken
from pipeline.records import example
from pipeline.rows import hashing
from tests.harness import ROOT
from transforms import kernels
from transforms.columns import arrays, distinct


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
    is_digit = np.isin(range(256), list(b"01"))
    kernels.hashes.find_numerals(*arrays.buffers_of(text), is_digit, found)
    assert found.tolist() == [bool(re.fullmatch(r"\d*|\d+[eE]\d+", word)) for word in words[1:]]


@given(st.lists(st.integers(0, 9)))
def test_moves_equal_numpys(indices):
    matrix, by_column = (
        np.arange(30, dtype=np.uint64).reshape(10, 3),
        np.empty((3, len(indices)), np.uint64),
    )
    kernels.moves.take_as_columns(matrix, np.array(indices, np.int64), by_column)
    np.testing.assert_array_equal(by_column, matrix[indices].T)


# Few letters make many strings that differ only in their length, or after the first eight bytes.
STRINGS = st.lists(
    st.text("a\0é", max_size=20) | st.text("ab", max_size=2).map("abcdefgh{}".format)
)


def sliced(strings):
    return pa.array(["before", *strings, "after"])[1:-1]


@given(STRINGS, STRINGS)
def test_strings_are_numbered_and_found_as_arrow_does(strings, others):
    expected, index = sliced(strings).dictionary_encode(), distinct.Index.of(sliced(strings))
    assert distinct.encoded(sliced(strings)).equals(expected)
    found = pa.compute.index_in(sliced(others), expected.dictionary).fill_null(-1)
    assert index.numbers_of(sliced(others)).tolist() == found.to_pylist()


def test_a_table_grows_to_hold_many_strings():
    strings = pa.array(np.random.default_rng(0).integers(30_000, size=50_000)).cast(pa.string())
    assert distinct.encoded(strings).equals(strings.dictionary_encode())


@given(st.lists(STRINGS, min_size=1))
def test_dictionaries_are_joined_narrowed_and_counted(parts):
    joined = distinct.concatenated([sliced(part).dictionary_encode()[1:] for part in parts])
    values, narrow = [value for part in parts for value in part[1:]], distinct.narrowed(joined)
    assert joined.to_pylist() == narrow.to_pylist() == values
    assert sorted(narrow.dictionary.to_pylist()) == sorted(set(values))
    counts = zip(joined.dictionary.to_pylist(), distinct.counts(joined), strict=True)
    assert collections.Counter(dict(counts)) == collections.Counter(values)


@given(st.lists(st.text("a \t\n\v\f\r\x1c\xa0", max_size=9)))
def test_words_are_those_that_tensorflow_finds(texts):
    import tensorflow as tf

    expected = tf.strings.split(tf.constant(texts, tf.string)).to_list()
    words, bounds = distinct.words(sliced(texts))
    assert arrays.listed(arrays.plain(words).cast(pa.binary()), bounds).to_pylist() == expected


@given(st.lists(st.binary(max_size=300)))
def test_digests_are_those_of_the_xxhash_package(values):
    found = distinct.digests(pa.array([b"before", *values], pa.binary())[1:])
    assert found.T.tobytes() == b"".join(map(xxhash.xxh3_128_digest, values))


@given(st.text("a\r\n").map(str.encode))
def test_lines_end_where_a_pattern_says(data):
    for pattern, lone_returns in (rb"\n", False), (rb"\r\n|\r|\n", True):
        ends = TextBlock(data, Syntax(lone_returns=lone_returns)).line_ends
        assert ends.tolist() == [match.end() for match in re.finditer(pattern, data)]


@given(st.lists(st.lists(st.integers(-9, 9)), min_size=3), st.lists(st.integers(0, 1)))
def test_lists_are_taken_as_arrow_does(lists, rows):
    for kind in pa.int64(), pa.float64(), pa.string():
        column = pa.array(lists, pa.list_(pa.int64())).cast(pa.list_(kind))[1:]
        assert taken(column, np.array(rows, np.int64)).equals(column.take(pa.array(rows, "int64")))


@pytest.mark.parametrize("key_size", [1, 6, 7, 110, 118, 119, 120, 130])
def test_examples_equal_protobufs_where_a_size_gains_a_byte(key_size):
    from tensorflow.core.example.example_pb2 import Example

    name = "k" * key_size
    values = [-1, *(2**bits - less for bits in range(0, 63, 7) for less in (0, 1))]
    for value, record in zip(values, example.examples({name: np.array(values)}), strict=True):
        expected = Example(features={"feature": {name: {"int64_list": {"value": [value]}}}})
        assert record.as_py() == expected.SerializeToString()


@pytest.mark.slow
def test_reading_an_output_loads_no_compiler():
    script = """if True:
        import sys, pipeline
        data = pipeline.Dataset("tests/fixtures/format-5")
        next(data.numpy("train", 8)), data.transform([{"customer_id": 1}])
        assert "numba" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
