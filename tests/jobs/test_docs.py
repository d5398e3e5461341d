"""The manual's examples run."""

import shlex
import shutil
import subprocess
import sys

import pytest

import pipeline
from tests.harness import ROOT, command
from tests.test_docs import PAGES, blocks

# What the README leaves to the reader.
MODEL = """
import keras, pipeline
batch = next(iter(pipeline.Dataset("output").load("train", 8)))[0]
inputs = {name: keras.Input(one.shape[1:], dtype=one.dtype, name=name) for name, one in batch.items()}
model = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(inputs["age"][:, None]))
model.compile("adam", "binary_crossentropy")
"""  # noqa: E501


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """The files that the pages speak of, and the sample's output."""
    folder = tmp_path_factory.mktemp("docs")
    customers = shutil.copy(ROOT / "pipeline/sample/customers.csv", folder)
    (folder / "data").mkdir()
    with open(customers) as file:
        (folder / "data/people.csv").write_text(file.read().replace("churned", "income"))
    (folder / "corpus.en").write_text("".join(f"I have {n} dogs.\n" for n in range(50)))
    (folder / "corpus.de").write_text("".join(f"Ich habe {n} Hunde.\n" for n in range(50)))
    pipeline.build(ROOT / "pipeline/sample/config.yaml", folder / "output")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh", "yaml", "python")])
def test_the_examples_of_a_page_run_in_order(page, start, tmp_path):
    folder = shutil.copytree(
        start, tmp_path / "work", ignore=lambda *_: ["output"] * (page == PAGES[0])
    )
    for index, (language, code) in enumerate(blocks(page, "sh", "yaml", "python")):
        if language == "yaml":
            (folder / "config.yaml").write_text(code)
            results = [command("run", "--config=config.yaml", f"--output={index}", cwd=folder)]
        elif language == "python":
            program = MODEL * ("model.fit" in code) + code
            options = {"cwd": folder, "capture_output": True, "text": True}
            results = [subprocess.run([sys.executable, "-c", program], **options)]
        else:
            lines = code.replace("./run_local.sh", "recordmill run").splitlines()
            calls = [shlex.split(line, comments=True) for line in lines]
            assert {call[0] for call in calls} == {"recordmill"}
            # `./run_local.sh test` is what runs this test.
            results = [command(*call[1:], cwd=folder) for call in calls if call[-1] != "test"]
        for result in results:
            assert result.returncode == 0, f"{code}\n{result.stderr[-2000:]}"
