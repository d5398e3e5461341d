"""What "up to date" must see."""

import io
import os
import shutil

import pytest
import sentencepiece
from PIL import Image

from pipeline.errors import ConfigError, DataError
from pipeline.launch.launcher import Launch
from pipeline.output import freshness
from pipeline.output.publish import swap
from pipeline.output.publish.destination import NewOutput
from pipeline.plan import fingerprints
from pipeline.runtime import storage
from pipeline.runtime.runners import Runner
from tests.harness import ALL_TRAIN, configured, write
from tests.steps import Steps


def png(colour):
    Image.new("L", (2, 2), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def model(text):
    options = {"model_writer": io.BytesIO(), "vocab_size": 6, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter([text] * 9), **options)
    return options["model_writer"].getvalue()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh")
    files = {"a.csv": "p,t\n1.png,a b\n2.png,b\n", "1.png": png(1), "m.model": model("a b")}
    inputs = write(folder, files)
    tokens = {"op": "tokens", "tokenizer": "sentencepiece", "model": str(inputs / "m.model")}
    config = {
        "input": {"files": str(inputs / "a.csv"), "max_rejected": 1},
        "features": {"p": "image", "t": tokens, "v": {"op": "vocabulary", "column": "t"}},
        "split": ALL_TRAIN,
    }
    return inputs, Steps(folder, **config).output().path, configured(folder, None, config)


@pytest.fixture
def rerun(built, tmp_path):
    _, output, config = built
    copy = shutil.copytree(output, tmp_path / "output")
    return copy, lambda: Launch.of(config, str(copy), Runner.from_flags([]), overwrite=False)


@pytest.mark.parametrize("name", ["1.png", "2.png", "m.model"])
@pytest.mark.slow
def test_a_file_that_a_cell_or_an_op_names_is_replaced_or_added(built, rerun, name):
    path, launch = built[0] / name, rerun[1]
    assert launch().finished
    if path.exists():
        path.rename(built[0] / "kept")
    path.write_bytes(model("c d") if name == "m.model" else png(2))
    try:
        with pytest.raises(ConfigError, match=f"{name} has changed since .* `--overwrite`"):
            launch()
    finally:
        path.unlink()
        if (built[0] / "kept").exists():
            (built[0] / "kept").rename(path)


@pytest.mark.parametrize("name", ["train/data.tfrecords-00000-of-00001", "transform_fn/assets/v"])
@pytest.mark.slow
def test_a_damaged_file_of_the_same_size_and_time(rerun, name):
    output, launch = rerun
    status, data = (output / name).stat(), (output / name).read_bytes()
    (output / name).write_bytes(bytes([data[0] ^ 1]) + data[1:])
    os.utime(output / name, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(DataError, match=f"{name} is missing or changed"):
        launch()


@pytest.mark.slow
def test_a_replaced_object_is_seen(built, store):
    names = sorted(storage.tree(str(built[1])), key=lambda name: name == "manifest.json")
    for name in names:
        storage.write(f"{store.root}/{name}", (built[1] / name).read_bytes())
    staging = NewOutput(store.root, "run", fingerprint=swap.finished(store.root).fingerprint)
    assert freshness.up_to_date(staging)
    storage.write(f"{store.root}/transform_fn/assets/v", b"x y\n")
    with pytest.raises(DataError, match="assets/v is missing or changed"):
        freshness.up_to_date(staging)


@pytest.mark.slow
def test_an_output_of_other_code_is_never_called_up_to_date(rerun, monkeypatch):
    assert rerun[1]().verdict_on("It") == "It is up to date."
    monkeypatch.setattr(fingerprints, "code_version", lambda: "another")
    with pytest.raises(ConfigError, match="version of Recordmill"):
        rerun[1]()
