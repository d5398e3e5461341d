"""The manual's reference names what the code has."""

import inspect
import json
import re
import shlex

import jsonschema
import pytest

from docs.reference import generate
from pipeline import Dataset
from pipeline.cli import commands
from pipeline.config import loading
from pipeline.input import readers
from pipeline.runtime import runners
from tests import release_program
from tests.harness import ROOT

PAGES = [
    "README.md",
    "CONTRIBUTING.md",
    *(str(page.relative_to(ROOT)) for page in sorted(ROOT.glob("docs/**/*.md"))),
]
TEXT = {page: (ROOT / page).read_text() for page in PAGES}
SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "pipeline/config/schema.json").read_text())
)


def blocks(page, *languages):
    return blocks_in(TEXT[page], *languages)


def blocks_in(text, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


def rows(page, heading):
    """Returns the cells of the first table under a heading, by the names in its first column."""
    section = TEXT[page].split(f"# {heading}\n")[1]
    table = re.search(r"^\|---.*\n((\|.*\n)+)", section, re.MULTILINE)[1]
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    return {name: cells[1:] for cells in lines for name in names_in(cells[0])}


def names_in(text):
    return set(re.findall(r"`(\w+)`", text))


def test_the_flags_of_commands_that_need_a_cluster_exist():
    code = "".join(code for _, code in blocks("docs/runners.md", "text")).replace("\\\n", "")
    calls = [shlex.split(line)[1:] for line in code.splitlines() if line.startswith("recordmill")]
    assert len(calls) == 2
    for call in calls:
        flags, others = commands._parse([word for word in call if word != "..."])
        runners._check_flags(others, flags.own)


def test_the_reference_and_the_schema_are_what_the_code_gives():
    stale = [path for path, text in generate.files().items() if (ROOT / path).read_text() != text]
    assert not stale, "Run `python -m docs.reference.generate`."


def test_every_format_and_argument_is_described():
    assert rows("docs/input.md", "Input").keys() == readers.FORMATS.keys()
    arguments = inspect.signature(Dataset.load).parameters.keys() - {"self", "split"}
    loading_table = rows("docs/loading.md", "Loading") | rows("docs/text.md", "Batches")
    assert loading_table.keys() == arguments


@pytest.mark.slow
def test_the_schema_takes_the_configs_of_the_manual_the_examples_and_outputs():
    patterns = "examples/*.yaml", "benchmarks/*.yaml", "tests/fixtures/format-5/config.yaml"
    texts = [path.read_text() for pattern in patterns for path in ROOT.glob(pattern)]
    texts += [code for page in PAGES for _, code in blocks(page, "yaml")]
    SCHEMA.check_schema(SCHEMA.schema)
    for config in [
        *(loading.parse_yaml(text, "") for text in texts),
        *release_program.CONFIGS.values(),
    ]:
        SCHEMA.validate(config)


@pytest.mark.parametrize(
    "text",
    [
        "lable: y",
        "columns: {x: integer}",
        "input: {format: tsv}",
        "features: {x: zscore}",
        "features: {x: [log1p, {op: z_score, top_k: 3}]}",
        "features: {x: {op: tokens, pretrained: a, lowercase: true}}",
        "split: {method: randomly}",
    ],
)
def test_the_schema_refuses_a_misspelt_config(text):
    assert not SCHEMA.is_valid(loading.parse_yaml(text, ""))


def test_the_rows_and_the_tests_that_the_manual_shows_exist():
    for _, lines in (block for page in PAGES for block in blocks(page, "csv")):
        assert (ROOT / "pipeline/sample/customers.csv").read_text().startswith(lines)
    table = TEXT["CONTRIBUTING.md"].split("# What backs each promise")[1].split("\n\n")[1]
    assert all((ROOT / "tests" / path).exists() for path in re.findall(r"`(?!tests/)(.*?)`", table))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", TEXT[page])
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings
            ]
