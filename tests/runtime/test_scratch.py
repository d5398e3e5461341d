import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.prepare.chunk import dictionary_encoded, packed, unpacked
from pipeline.prepare.shuffling import row_major
from pipeline.runtime import storage
from pipeline.runtime.exchange import gathered
from pipeline.runtime.scratch import Scratch, carried


@pytest.mark.parametrize("distinct", [1, 256, 257, 70_000])
def test_rows_come_back_from_pieces_with_their_columns_in_order(distinct):
    numbers = np.arange(max(distinct, 300)) % distinct
    words = pa.array(numbers).cast(pa.string())
    lists = pa.ListArray.from_arrays(np.arange(len(words) + 1), words)
    columns = [words, numbers, numbers.astype(np.float32), words[::-1], lists, -numbers]
    table = pa.table(columns, ["a", '"{', "values", "b", "part", "c"])
    rows = np.random.default_rng(0).permutation(len(table))

    sent = pa.table({"values": packed(row_major.interleaved(dictionary_encoded(table), rows))})
    arrived = unpacked(gathered([carried(sent[:7]), carried(sent[7:])])["values"])
    restored = row_major.deinterleaved(row_major.combined(arrived), np.argsort(rows))
    assert restored.cast(table.schema).equals(table)


def test_a_piece_leaves_behind_the_strings_that_it_does_not_use():
    table = dictionary_encoded(pa.table({"a": [f"{n:01000}" for n in range(100)]}))
    piece = carried(table[40:42])
    assert piece.size < 3000 and piece.table().to_pylist() == table[40:42].to_pylist()


def test_copies_of_hashes_and_constants_take_no_room():
    hashes = np.random.default_rng(0).integers(2**64, size=10_000, dtype=np.uint64)
    table = pa.table({"a": hashes, "zero": np.zeros(len(hashes), np.int64), "b": hashes})
    blob = carried(table)
    assert blob.size < 1.05 * hashes.nbytes and blob.table_bytes == pytest.approx(
        table.nbytes, 0.01
    )
    assert blob.table().equals(table, check_metadata=True)


@pytest.mark.parametrize(("spills", "files"), [(False, 2), (True, 3)])
def test_only_a_local_job_deletes_blobs_early_and_no_other_files(tmp_path, spills, files):
    scratch = Scratch(str(tmp_path), spills)
    kept, _ = scratch.put_bytes(b"kept"), scratch.put_bytes(b"spent")
    storage.write(f"{tmp_path}/analysis/graph", b"")
    scratch.keep_only([kept])
    assert kept.read() == b"kept" and len(storage.tree(str(tmp_path))) == files


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-200, 200), min_size=1, max_size=3))
def test_integers_of_any_range_come_back_from_lists_and_structs(values):
    numbers = pa.array(np.resize(np.array(values), 1200))
    unsigned, small = numbers.view(pa.uint64()), numbers.cast(pa.int32(), safe=False)
    columns = {
        "lists": pa.ListArray.from_arrays(np.arange(0, 1201, 2), numbers),
        "pairs": pa.FixedSizeListArray.from_arrays(small, 2),
        "struct": pa.StructArray.from_arrays([unsigned[:600], pa.repeat("", 600)], ["", "text"]),
        "counting": np.arange(600, dtype=np.uint64) + np.uint64(2**63),
        "nulls": pa.array([None, values[0]] * 300),
    }
    table = pa.table(columns)[7:]
    assert carried(table).table().equals(table)
    assert carried(table, compressed=True).table().equals(table)
