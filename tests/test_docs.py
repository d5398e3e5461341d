"""The manual's reference names what the code has."""

import inspect
import re
import shlex

import pytest

from pipeline.cli import commands
from pipeline.config import input, model
from pipeline.config.history import History
from pipeline.config.join import Join
from pipeline.dataset import Dataset
from pipeline.formats import readers
from pipeline.runtime import runners
from pipeline.shapes.groups import Group
from pipeline.shapes.windows import Windows
from pipeline.splits.base import Split
from tests.harness import ROOT
from transforms.ops import OPS
from transforms.ops.base import Op
from transforms.sql.functions import FUNCTIONS

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]
TEXT = {page: (ROOT / page).read_text() for page in PAGES}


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
        ("config", "`split`", Split),
        ("config", "`output`", model.Output),
        ("joins", "History", History),
        ("shapes", "Groups", Group),
        ("shapes", "Windows", Windows),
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


def test_every_key_of_a_join_is_described():
    own = Join.model_fields.keys() - input.Input.model_fields.keys()
    assert rows("docs/joins.md", "Side tables").keys() == own


def test_every_sql_function_is_listed():
    assert {name for name in FUNCTIONS if name.islower()} <= names_in(TEXT["docs/derived.md"])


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
