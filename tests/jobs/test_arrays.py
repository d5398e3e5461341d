"""LIBSVM, NumPy and HDF5 input, sequence labelling, and the HDF5 export."""

import re
import subprocess
import sys

import h5py
import numpy as np
import pytest

import pipeline
from tests.harness import ALL_TRAIN, ROOT, TINY, command, run_job


def test_float64_matrices_come_back_bit_for_bit(tmp_path):
    bits = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, (40, 3, 2))
    bits[0] = [[-(2**63), 0], [1, 0x7FF8_0000_0000_0123], [0x7FF0 << 48, -1]]
    np.save(tmp_path / "m.npy", bits.view(np.float64))
    settings = {"split": ALL_TRAIN, "output": {"shuffle": False}, "sizes": TINY}
    data = pipeline.Dataset(run_job(tmp_path, tmp_path / "m.npy", **settings).path)
    loaded = next(data.numpy("train", 40, shuffle=False))["values"]
    assert loaded.dtype == np.float64
    np.testing.assert_array_equal(loaded.view(np.int64), bits)
    again = data.transform([{"values": one} for one in bits[1:].view(np.float64)])["values"]
    np.testing.assert_array_equal(again, loaded[1:])


@pytest.mark.slow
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
    built = run_job(tmp_path, {"a.jsonl": text}, label=label, split=ALL_TRAIN, output=output)
    data = pipeline.Dataset(built.path)
    batch, labels = next(data.numpy("train", 2, ctc="f", time_major=True, shuffle=False))
    assert batch["f"].tolist() == [[[1, 0], [0, 1]], [[0, 1], [0, 0]], [[1, 1], [0, 0]]]
    assert batch["f_start"].tolist() == [[1, 1], [0, 0], [0, 0]]
    assert (batch["f_length"].tolist(), batch["y_length"].tolist()) == ([3, 1], [2, 1])
    assert labels.tolist() == [[1, 0], [0, -1]]
    assert next(data.numpy("train", 2, ctc="f"))[0]["f"].shape == (2, 3, 2)
