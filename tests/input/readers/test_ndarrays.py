import re

import h5py
import numpy as np
import pytest

import pipeline
from tests.harness import APART, read
from tests.steps import Steps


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


@pytest.mark.parametrize("kind", ["npy", "h5"])
def test_an_array_that_can_seek_is_cut_into_blocks_without_being_copied(tmp_path, kind):
    files = saved(tmp_path, kind, {"x": np.arange(50.0) % 7})
    steps = Steps(tmp_path, input={"files": files}, split=APART)
    reader, [source] = steps.launch.reader, steps.launch.resolved.sources
    blocks = list(reader.blocks(source, 80, put=pytest.fail))
    [last] = reader.read(blocks[-1])
    assert len(blocks) == 5 and last.table["x"].to_pylist() == [n % 7 for n in range(40, 50)]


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
