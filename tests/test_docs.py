"""The manual's examples run, and its reference names what the code has."""

import inspect
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import pipeline
from pipeline import commands, readers, runners
from pipeline.config import grouping, input, model, split
from pipeline.dataset import Dataset
from tests.harness import ROOT, command
from transforms.ops import OPS
from transforms.ops.base import Op

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]
TEXT = {page: (ROOT / page).read_text() for page in PAGES}

# What the README leaves to the reader.
MODEL = """
import keras, pipeline
batch = next(iter(pipeline.Dataset("output").load("train", 8)))[0]
inputs = {name: keras.Input(one.shape[1:], dtype=one.dtype, name=name) for name, one in batch.items()}
model = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(inputs["age"][:, None]))
model.compile("adam", "binary_crossentropy")
"""  # noqa: E501


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", TEXT[page], re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


def rows(page, heading):
    """Returns the cells of the first table under a heading, by the names in its first column."""
    section = TEXT[page].split(f"# {heading}\n")[1]
    table = re.search(r"^\|---.*\n((\|.*\n)+)", section, re.MULTILINE)[1]
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    return {name: cells[1:] for cells in lines for name in names_in(cells[0])}


def names_in(text):
    return set(re.findall(r"`(\w+)`", text))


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


def test_the_flags_of_commands_that_need_a_cluster_exist():
    code = "".join(code for _, code in blocks("docs/runners.md", "text")).replace("\\\n", "")
    calls = [shlex.split(line)[1:] for line in code.splitlines() if line.startswith("recordmill")]
    assert len(calls) == 2
    for call in calls:
        flags, others = commands._parse([word for word in call if word != "..."])
        runners._check_flags(others, flags.own)


@pytest.mark.parametrize(
    ("page", "heading", "options"),
    [
        ("config", "Top level", model.Config),
        ("config", "`input`", input.Input),
        ("config", "`columns`", input.Column),
        ("config", "`filters`", model.Filter),
        ("config", "`split`", split.Split),
        ("config", "`output`", model.Output),
        ("shapes", "Groups", grouping.Group),
        ("shapes", "Windows", grouping.Windows),
    ],
)
def test_a_table_of_keys_agrees_with_its_model(page, heading, options):
    table = rows(f"docs/{page}.md", heading)
    assert table.keys() == options.model_fields.keys()
    for name, cells in table.items():
        default = options.model_fields[name].default
        if len(cells) == 2 and isinstance(default, int | float | str):
            shown = cells[0].removeprefix(name).strip("` ").replace(",", "")
            assert shown == str(default).lower(), name


def test_every_op_option_format_and_argument_is_described():
    table, common = rows("docs/features.md", "Features"), Op.model_fields.keys() - {"op"}
    assert table.keys() == OPS.keys()
    assert common <= names_in(TEXT["docs/features.md"])
    for name, op in OPS.items():
        own = op.model_fields.keys() - Op.model_fields.keys()
        if "text.md" in table[name][0]:
            assert own <= names_in(TEXT["docs/text.md"]), name
        else:
            assert own == names_in(table[name][0]), name
    assert rows("docs/input.md", "Input").keys() == readers.FORMATS.keys()
    arguments = inspect.signature(Dataset.load).parameters.keys() - {"self", "split"}
    loading_table = rows("docs/serving.md", "Loading") | rows("docs/text.md", "Batches")
    assert loading_table.keys() == arguments


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", TEXT[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings
            ]
