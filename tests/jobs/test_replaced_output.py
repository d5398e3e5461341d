"""A reader gets the data of one build, or an error that says that the output was replaced."""

import pytest
import tensorflow as tf

import pipeline
from pipeline.dataset.export import EXPORTS
from pipeline.dataset.files import Files
from tests.harness import ALL_TRAIN, run_job, table_text

pytestmark = pytest.mark.slow

CONFIG = {"files": table_text(400), "split": ALL_TRAIN, "output": {"num_shards": 4}}


@pytest.fixture
def build(tmp_path):
    """Builds into one folder. Both ops give shards of the same names and sizes."""

    def with_op(op):
        return run_job(tmp_path, to=tmp_path / "out", overwrite=True, features={"x": op}, **CONFIG)

    return with_op


def test_an_open_dataset_says_that_it_was_replaced(build):
    data = pipeline.Dataset(build("z_score").path)
    loaded, arrays = data.load("train", 10), data.numpy("train", 10, epochs=None)
    next(arrays)
    build("min_max")
    with pytest.raises(tf.errors.InvalidArgumentError, match="has been replaced"):
        list(loaded)
    for use in (
        lambda: [next(arrays) for _ in range(10_000)],
        lambda: data.load("train"),
        lambda: data.transform([{"x": 1}]),
        lambda: data.inverse("x", [1.0]),
    ):
        with pytest.raises(pipeline.DataError, match="has been replaced"):
            use()


def test_an_export_of_two_builds_is_not_published(tmp_path, build, monkeypatch):
    export = EXPORTS["parquet"](Files(str(build("z_score").path)))
    write, builds = export.write, ["min_max"]

    def write_and_rebuild(*arguments):
        write(*arguments)
        if builds:
            build(builds.pop())

    monkeypatch.setattr(export, "write", write_and_rebuild)
    with pytest.raises(pipeline.DataError, match="has been replaced"):
        export.to(tmp_path / "exports/parquet")
    assert not list((tmp_path / "exports").iterdir())
