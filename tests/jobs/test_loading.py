import subprocess
import sys

import numpy as np
import pytest

import pipeline
from tests.harness import ROOT, TABLE_FEATURES, run_job, table_text


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    split = {"method": "random", "ratios": {"train": 0.8, "eval": 0.2}}
    config = {"features": TABLE_FEATURES, "label": "y", "split": split, "output": {"num_shards": 4}}
    return run_job(tmp_path_factory.mktemp("load"), table_text(500), **config)


def test_loading_and_transforming_leave_the_process_as_it_was(output):
    script = """if True:
        import os, sys, pipeline
        data = pipeline.Dataset(sys.argv[1])
        next(iter(data.load("train", 8))), data.transform([{"id": 1}]), data.inverse("y", [1])
        import tensorflow as tf
        print({"apache_beam", "tensorflow_transform", "tf_keras"} & set(sys.modules))
        print(os.environ.get("TF_USE_LEGACY_KERAS"), tf.keras.Model.__module__.split(".")[0])
    """
    command = ["env", "-u", "TF_USE_LEGACY_KERAS", sys.executable, "-c", script, output.path]
    assert subprocess.check_output(command, text=True, cwd=ROOT) == "set()\nNone keras\n"


def test_tfds_reads_slices(output):
    import tensorflow_datasets as tfds

    builder = tfds.builder_from_directory(output.path)
    config = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    rows = list(builder.as_dataset("train[10%:20%]", read_config=config).as_numpy_iterator())
    for name, values in output.stored().items():
        np.testing.assert_array_equal([row[name] for row in rows], values[40:80])


def test_tfds_metadata_is_absent_where_it_would_mislead(tmp_path):
    output = run_job(
        tmp_path, table_text(30), features={"id": "keep"}, output={"compression": "gzip"}
    )
    assert not (output.path / "dataset_info.json").exists()
    assert len(list(pipeline.Dataset(output.path).load("train"))) == output.counts["train"]
