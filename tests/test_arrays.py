"""LIBSVM, NumPy and HDF5 input, sequence labelling, and the HDF5 export."""

import re
import subprocess
import sys

import h5py
import numpy as np
import pytest

import pipeline
from tests.harness import ALL_TRAIN, ROOT, TINY, command, mill, read

LIBSVM = "+1 qid:7 3:0.5 1:2 # first\r\n\n# a remark\n-1 qid:8\n1 2:1 2:4\n1 nonsense\n"


def test_libsvm_as_dense_and_sparse_features(tmp_path):
    dense = read(tmp_path, {"a.svm": LIBSVM})
    assert dense.values["features"] == [[2, 0, 0.5], [0, 0, 0], [0, 4, 0]]
    assert (dense.values["label"], dense.values["qid"]) == ([1, -1, 1], ["7", "8", ""])
    assert dense.values["comment"][0] == "first"
    assert [row["line"] for row in dense.rejects] == [6]
    assert "repeats an index" in dense.warnings
    sparse = read(tmp_path, {"a.svm": LIBSVM}, input={"width": 0}).values
    assert (sparse["indices"], sparse["values"]) == ([[1, 3], [], [2]], [[2, 0.5], [], [4]])


def test_libsvm_indices(tmp_path):
    assert read(tmp_path, {"a.svm": "1 0:3 1:4\n"}).values["features"] == [[3, 4]]
    assert read(tmp_path, {"a.svm": "1 5000000:3\n"}).values["indices"] == [[5_000_000]]
    narrow = read(tmp_path, {"a.svm": "1 1:3\n0 3:1\n"}, input={"width": 2})
    assert narrow.lines == [1]
    assert "input.width" in narrow.rejects[0]["reason"]


def saved(folder, kind, arrays):
    if kind == "npy":
        for name, values in arrays.items():
            np.save(folder / name, np.asfortranarray(values))
        return {name: str(folder / f"{name}.npy") for name in arrays}
    if kind == "npz":
        np.savez_compressed(folder / "a.npz", **arrays)
    else:
        with h5py.File(folder / "a.h5", "w") as file:
            file.update(arrays)
    return str(folder / f"a.{kind}")


@pytest.mark.parametrize("kind", ["npy", "npz", "h5"])
def test_arrays_are_read_by_slices(tmp_path, kind):
    random = np.random.default_rng(0)
    arrays = {
        "m": random.normal(size=(50, 2, 3)),
        "flags": random.random((50, 2)) > 0.5,
        "half": np.arange(50, dtype=">f2"),
        "word": np.array([b"a", b"bc"] * 25),
    }
    found = read(tmp_path, None, input={"files": saved(tmp_path, kind, arrays)}, block_bytes=500)
    assert found.types == {"m": "float64", "flags": "bool", "half": "float", "word": "string"}
    assert found.values["m"] == arrays["m"].reshape(50, 6).tolist()
    assert found.values["flags"] == arrays["flags"].astype(int).tolist()
    assert (found.values["half"], found.values["word"]) == (list(range(50)), ["a", "bc"] * 25)


def test_float64_matrices_come_back_bit_for_bit(tmp_path):
    bits = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, (40, 3, 2))
    bits[0] = [[-(2**63), 0], [1, 0x7FF8_0000_0000_0123], [0x7FF0 << 48, -1]]
    np.save(tmp_path / "m.npy", bits.view(np.float64))
    settings = {"split": ALL_TRAIN, "output": {"shuffle": False}, "sizes": TINY}
    data = pipeline.Dataset(mill(tmp_path, tmp_path / "m.npy", **settings).path)
    loaded = next(data.numpy("train", 40, shuffle=False))["values"]
    assert loaded.dtype == np.float64
    np.testing.assert_array_equal(loaded.view(np.int64), bits)
    again = data.transform([{"values": one} for one in bits[1:].view(np.float64)])["values"]
    np.testing.assert_array_equal(again, loaded[1:])


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("It was unpickled.",)


@pytest.mark.parametrize("values", [np.array([Bomb()]), np.ones(1, complex), np.ones(1, "i4,f4")])
def test_a_type_that_cannot_be_stored_is_refused_by_name(tmp_path, values):
    np.savez(tmp_path / "a.npz", good=np.ones(1), odd=values)
    with pytest.raises(
        pipeline.ConfigError, match=f"'odd' .* holds {re.escape(str(values.dtype))}"
    ):
        read(tmp_path, tmp_path / "a.npz")
    assert read(tmp_path, tmp_path / "a.npz", input={"names": ["good"]}).values == {"good": [1]}


def test_unequal_and_damaged_arrays_are_named(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones(3), y=np.ones(2))
    with pytest.raises(pipeline.DataError, match="'x' has 3, 'y' has 2"):
        read(tmp_path, tmp_path / "a.npz")
    np.save(path := tmp_path / "b.npy", np.ones(100))
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(pipeline.DataError, match=r"b\.npy is damaged"):
        read(tmp_path, path)


def test_boolean_frames_train_with_ctc_and_export_as_plain_hdf5(tmp_path):
    script = [sys.executable, ROOT / "examples/ctc.py", tmp_path]
    done = subprocess.run(script, capture_output=True, text=True)
    before, after = map(float, re.findall(r"Loss \w+: (\S+)", done.stdout) or [done.stderr])
    assert 0 <= after < before / 4 < np.inf
    done = command("export", tmp_path / "output", "--to", "hdf5", "--output", tmp_path / "h5")
    assert done.returncode == 0, done.stderr
    rows = []
    for listing in (tmp_path / "h5").glob("*.txt"):
        with h5py.File(listing.read_text().strip()) as file:
            kinds = {one.id.get_type().get_class() for one in file.values()}
            assert kinds == {h5py.h5t.FLOAT, h5py.h5t.INTEGER}
            assert file["frames_start"][:].sum(axis=0).tolist() == [len(file["frames"])] + [0] * 11
            np.testing.assert_array_equal(file["digits_length"], (file["digits"][:] >= 0).sum(1))
            rows += zip(file["digits"][:].tolist(), file["frames"][:].tolist(), strict=True)
    source = np.load(tmp_path / "digits.npz")
    assert sorted(rows) == sorted(
        zip(source["digits"].tolist(), source["frames"].tolist(), strict=True)
    )


def test_frames_and_labels_of_any_length(tmp_path):
    text = '{"f": [[1, 0], [0, 1], [1, 1]], "y": ["b", "a"]}\n{"f": [[0, 1]], "y": ["a"]}\n'
    output = {"format": "sequence_example", "shuffle": False}
    label = {"column": "y", "ordered": True}
    built = mill(tmp_path, {"a.jsonl": text}, label=label, split=ALL_TRAIN, output=output)
    data = pipeline.Dataset(built.path)
    batch, labels = next(data.numpy("train", 2, ctc="f", time_major=True, shuffle=False))
    assert batch["f"].tolist() == [[[1, 0], [0, 1]], [[0, 1], [0, 0]], [[1, 1], [0, 0]]]
    assert batch["f_start"].tolist() == [[1, 1], [0, 0], [0, 0]]
    assert (batch["f_length"].tolist(), batch["y_length"].tolist()) == ([3, 1], [2, 1])
    assert labels.tolist() == [[1, 0], [0, -1]]
    assert next(data.numpy("train", 2, ctc="f"))[0]["f"].shape == (2, 3, 2)
