"""What several workers, several epochs and a restored checkpoint get from `load`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import pipeline
from tests.harness import ALL_TRAIN, ROOT
from tests.servers import free_port
from tests.steps import Steps
from tests.test_docs import blocks

ROWS = 257


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    lengths = np.random.default_rng(0).integers(1, 30, ROWS)
    lines = [
        f"{row},{' '.join([f'w{row}'] * length)},{row % 5}.5\n"
        for row, length in enumerate(lengths)
    ]
    config = {"features": {"id": "keep", "text": "tokens"}, "label": "y", "split": ALL_TRAIN}
    steps = Steps(tmp_path_factory.mktemp("workers"), "id,text,y\n" + "".join(lines), **config)
    return pipeline.Dataset(steps.output().path)


def ids(batches):
    return [row for features, _ in batches for row in np.asarray(features["id"]).tolist()]


@pytest.mark.parametrize("workers", [2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 32},
        {"batch_size": 43, "drop_remainder": True},
        {"tokens_per_batch": 128},
        {"batch_size": 4, "pack": 32},
    ],
    ids=str,
)
def test_workers_get_equally_many_batches_and_each_record_once(data, workers, options):
    parts = [
        list(data.load("train", worker=(index, workers), **options)) for index in range(workers)
    ]
    assert len(set(map(len, parts))) == 1
    batches = [batch for part in parts for batch in part]
    if "pack" in options:
        words = np.concatenate(
            [batch["text"].numpy()[batch["text_positions"] == 0] for batch in batches]
        )
        assert np.count_nonzero(words) == len(set(words) - {0}) == ROWS
    elif "drop_remainder" in options:
        assert len(set(ids(batches))) == len(batches) * 43 > ROWS - 43 * workers
    else:
        assert sorted(ids(batches)) == list(range(ROWS))


def test_numpy_is_writable_and_has_a_new_order_each_time(data):
    batches = data.numpy("train", 64, features=["id"])
    first, second = ids(batches), ids(batches)
    assert first != second and sorted(first) == sorted(second) == list(range(ROWS))
    again = data.numpy("train", 64, features=["id"])
    assert [ids(again), ids(again)] == [first, second]
    features, labels = next(again)
    assert features["id"].flags.writeable and labels.flags.writeable


def test_a_restored_iterator_goes_on_alike_in_later_epochs(tmp_path, data):
    running, restored = (iter(data.load("train", 16, features=["id"], epochs=3)) for _ in range(2))
    for _ in range(10):
        next(running)
    path = tf.train.Checkpoint(batches=running).save(tmp_path / "checkpoint")
    tf.train.Checkpoint(batches=restored).restore(path)
    rest = ids(running)
    assert ids(restored) == rest and len(rest) == 3 * ROWS - 160
    assert rest[-ROWS:] != rest[-2 * ROWS : -ROWS]


def test_a_list_of_labels_is_padded_with_no_class(tmp_path):
    rows = '{"ids": [5, 6, 7], "tags": ["O", "B", "O"]}\n{"ids": [5], "tags": ["O"]}\n'
    config = {"label": {"column": "tags", "ordered": True}, "features": {"ids": "keep"}}
    output = Steps(
        tmp_path, {"a.jsonl": rows}, split=ALL_TRAIN, output={"shuffle": False}, **config
    ).output()
    [(_, labels)] = pipeline.Dataset(output.path).numpy("train", 2, pad=True, shuffle=False)
    assert labels.tolist() == [[1, 0, 1], [1, -100, -100]]


@pytest.mark.slow
def test_two_processes_train_in_step_and_finish_their_epochs(data):
    script, ports = Path(__file__).with_name("training_worker.py"), [free_port(), free_port()]
    commands = [
        [sys.executable, "-P", script, data.path, *map(str, [index, *ports])] for index in (0, 1)
    ]
    options = {
        "stdout": subprocess.PIPE,
        "text": True,
        "env": os.environ | {"PYTHONPATH": str(ROOT)},
    }
    workers = [subprocess.Popen(command, **options) for command in commands]
    try:
        first, second = (worker.communicate(timeout=300)[0] for worker in workers)
    finally:
        for worker in workers:
            worker.kill()
    plain, bucketed = map(json.loads, first.splitlines())
    assert first == second and plain["steps"] == 5 and bucketed["steps"] > 5
    assert plain["weights"] != bucketed["weights"]


@pytest.mark.slow
def test_the_manuals_data_loader_gives_each_record_once_in_each_epoch(tmp_path, data):
    if not (packages := os.environ.get("RECORDMILL_TORCH_PACKAGES")):
        pytest.skip("RECORDMILL_TORCH_PACKAGES is not set")
    [(_, code)] = blocks("docs/loading.md", "py")
    code = code.replace(
        'print(features["age"].shape, labels.shape)', 'print(*features["id"].tolist())'
    )
    (tmp_path / "train.py").write_text(f"import sys\nsys.path.append({packages!r})\n{code}")
    (tmp_path / "output").symlink_to(data.path)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([sys.executable, "train.py"], cwd=tmp_path, env=environment)
    first, second = np.array(printed.split(), int).reshape(2, ROWS).tolist()
    assert first != second and sorted(first) == sorted(second) == list(range(ROWS))


def test_a_forked_worker_is_told_to_use_spawn(data):
    next(data.numpy("train", 16))
    if not (child := os.fork()):
        try:
            data.numpy("train", 16)
        except pipeline.ConfigError as error:
            os._exit(0 if "spawn" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
