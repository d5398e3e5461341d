import json
import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.cli import commands
from tests.harness import ALL_TRAIN, command, table_text
from tests.steps import Steps

pytestmark = pytest.mark.slow

CONFIG = {
    "features": {
        "id": "keep",
        "user": "keep",
        "x": "z_score",
        "word": "one_hot",
        "letters": {"op": "tokens", "column": "word", "tokenizer": "chars"},
    },
    "label": "y",
    "split": {"ratios": {"train": 0.8, "held_out": 0.2}},
    "output": {"num_shards": 3, "compression": "gzip"},
}

READERS = {
    "parquet": """if True:
        import datasets
        splits = datasets.load_dataset(sys.argv[1], cache_dir=sys.argv[2])
    """,
    "array_record": """if True:
        import grain, tensorflow_datasets as tfds
        sources = tfds.builder_from_directory(sys.argv[1]).as_data_source()
        splits = {name: grain.MapDataset.source(source) for name, source in sources.items()}
    """,
}
PRINT = """
assert not importlib.util.find_spec("tensorflow")
rows = {name: [split[row] for row in range(len(split))] for name, split in splits.items()}
print(json.dumps(rows, default=lambda one: one.decode() if type(one) is bytes else one.tolist()))
"""


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return Steps(tmp_path_factory.mktemp("exports"), table_text(120), **CONFIG).output()


def export(output, to, folder):
    return commands.execute(["export", str(output.path), "--to", to, "--output", str(folder)])


def loaded(output, split, label=None):
    """Returns the records as `load` gives them, as plain data."""

    def plain(values):
        values = values.to_list() if hasattr(values, "to_list") else values.numpy().tolist()
        return json.loads(json.dumps(values, default=bytes.decode))

    [batch] = pipeline.Dataset(output.path).load(split, 1000, shuffle=False)
    features = {**batch[0], label: batch[1]} if label else batch
    columns = {name: plain(values) for name, values in features.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize("to", READERS)
def test_a_job_without_tensorflow_reads_what_load_gives(tmp_path, output, to):
    python = os.environ.get("RECORDMILL_PYTHON_WITHOUT_TF")
    if not python:
        pytest.skip("RECORDMILL_PYTHON_WITHOUT_TF names no Python with tests/readers.txt")
    assert export(output, to, tmp_path / "out") == 0
    script = f"import importlib.util, json, sys\n{READERS[to]}{PRINT}"
    offline = {
        **os.environ,
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path),
        "NO_GCE_CHECK": "true",
    }
    reader = [python, "-c", script, tmp_path / "out", tmp_path / "cache"]
    printed = subprocess.check_output(reader, text=True, env=offline, cwd=tmp_path)
    assert json.loads(printed) == {split: loaded(output, split, "y") for split in output.counts}


@pytest.mark.parametrize("record_format", ["example", "sequence_example"])
def test_parquet_has_groups_as_lists_and_files_for_empty_shards(tmp_path, record_format):
    config = {
        "columns": {"v": {"type": "float64", "shape": [2]}},
        "features": {"v": "keep", "user": "keep"},
        "group": {"by": "user"},
        "output": {"format": record_format, "num_shards": 4},
    }
    text = 'user,v\na,"[0.1, 2]"\na,"[3, 4]"\nb,"[5, 1e-300]"\n'
    output = Steps(tmp_path, text, **config, split=ALL_TRAIN).output()
    assert export(output, "parquet", tmp_path / "out") == 0
    rows = pq.read_table(tmp_path / "out/data").to_pylist()
    assert rows == loaded(output, "train")
    assert {"user": "a", "v": [[0.1, 2], [3, 4]]} in rows


def test_parquet_has_images_as_pixels(tmp_path):
    from PIL import Image

    Image.fromarray(np.arange(18, dtype=np.uint8).reshape(2, 3, 3)).save(tmp_path / "a.png")
    config = {"columns": {"file": "image"}, "features": {"file": {"op": "image", "size": [2, 3]}}}
    output = Steps(tmp_path, f"file\n{tmp_path}/a.png\n", **config, split=ALL_TRAIN).output()
    assert export(output, "parquet", tmp_path / "out") == 0
    assert pq.read_table(tmp_path / "out/data").to_pylist() == loaded(output, "train")


@pytest.mark.parametrize("to", READERS)
def test_a_damaged_shard_leaves_nothing(tmp_path, to, capsys):
    output = Steps(tmp_path, table_text(50), features={"x": "keep"}).output()
    [shard] = output.path.glob("test/*")
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")
    assert export(output, to, tmp_path / "new/out") == 1
    assert "is damaged" in capsys.readouterr().err
    assert not list((tmp_path / "new").iterdir())


def test_a_missing_library_is_named_with_its_command(tmp_path, output, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "array_record.python.array_record_module", None)
    assert export(output, "array_record", tmp_path / "out") == 2
    assert "pip install array-record" in capsys.readouterr().err


@pytest.mark.parametrize("to", [*READERS, "hdf5"])
def test_a_full_disk_is_an_error_of_ours_and_leaves_nothing(tmp_path, output, to):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    folder = tmp_path / "new/out"
    done = command("export", output.path, "--to", to, "--output", folder, preexec_fn=fill_the_disk)
    assert done.returncode == 1 and f"Cannot write {folder}" in done.stderr
    assert "Traceback" not in done.stderr and not list(folder.parent.iterdir())
