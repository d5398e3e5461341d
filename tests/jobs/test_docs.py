"""The manual's examples run, and print what it says."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pipeline
from pipeline.cli import commands
from tests.dataset.test_any_client import in_cpp
from tests.harness import ROOT
from tests.pretrained import as_jsonl, from_hub
from tests.test_docs import PAGES, TEXT, blocks, blocks_in

pytestmark = pytest.mark.slow
TUTORIAL, RELEASE = "docs/tutorial.md", "bd57fce"
RUN = ("sh", "yaml", "python")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The files that the how-to pages speak of, and the sample's output."""
    folder = tmp_path_factory.mktemp("docs")
    header, *lines = (ROOT / "pipeline/sample/customers.csv").read_text().splitlines(keepends=True)
    answer = {"role": "assistant", "content": "Hello."}
    reviews = [{"title": "Fine", "text": f"I own {n}.", "stars": n % 2} for n in range(50)]
    chats = [
        {
            "messages": [{"role": "user", "content": f"Hi, {n}."}, answer],
            "question": f"{n}?",
            "reply": f"{n}.",
        }
        for n in range(50)
    ]
    ratings = [f"{n % 9},{n % 20},{n % 5},2024-01-{1 + n // 9:02}\n" for n in range(200)]
    contents = {
        "customers.csv": [header, *lines],
        "later.csv": [header, *(f"9{line}".replace(",202", ",201") for line in lines[:200])],
        "data/people.csv": [header.replace("churned", "income"), *lines],
        "corpus.en": [f"I have {n} dogs.\n" for n in range(50)],
        "corpus.de": [f"Ich habe {n} Hunde.\n" for n in range(50)],
        "reviews.jsonl": as_jsonl(reviews).values(),
        "chats.jsonl": as_jsonl(chats).values(),
        "sentences.conll": [f"Ann\tB-person\nran\tO\n{n}\tO\n\n" for n in range(50)],
        "ratings.csv": ["user,film,stars,time\n", *ratings],
        "films.csv": ["film,year\n", *(f"{n},{1990 + n}\n" for n in range(20))],
        "prices.csv": ["id,valid_from,price\n", *(f"{n},2023-06-01,{n}.5\n" for n in range(20))],
    }
    (folder / "data").mkdir()
    for name, parts in contents.items():
        (folder / name).write_text("".join(parts))
    pipeline.build(ROOT / "pipeline/sample/config.yaml", folder / "output")
    return folder


@pytest.fixture
def clone(tmp_path):
    """Stands for a clone whose environment is installed."""
    (tmp_path / "run_local.sh").write_text(f'exec "{ROOT}/run_local.sh" "$@"')
    (tmp_path / "run_local.sh").chmod(0o755)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    shutil.copytree(ROOT / "pipeline/sample", tmp_path / "pipeline/sample")
    return tmp_path


def follow(page_blocks, folder):
    """Does what a reader of a page would. Returns the folder that it ends in.

    A config is built in this process, unless it needs the hub.
    """
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    environment |= {"PYTHONSAFEPATH": "1", "COLUMNS": "120"}
    printed = ""
    for index, (language, code) in enumerate(page_blocks):
        if language == "output":
            assert set(code.splitlines()) <= {"", *printed.splitlines()}, printed
            continue
        if language == "yaml":
            named = re.match(r"# (\S+\.yaml)\n", code)
            (folder / (named[1] if named else "config.yaml")).write_text(code)
            flags = ["run", f"--config={folder}/config.yaml", f"--output={folder}/{index}"]
            if named or "pretrained" not in code:
                assert named or commands.execute(flags) == 0, code
                continue
            code = shlex.join(["recordmill", *flags])
        command = (
            [sys.executable, "-c", code]
            if language == "python"
            else ["bash", "-ec", f"{code}\npwd"]
        )
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, f"{code}\n{result.stderr[-2000:]}"
        printed = result.stdout
        folder = folder if language == "python" else Path(printed.splitlines()[-1])
    return folder


def test_the_readme_works_in_a_clone(clone):
    assert (follow(blocks("README.md", *RUN, "output"), clone) / "output/report.html").exists()


def test_the_tutorial_works_word_for_word(clone):
    folder = follow(blocks(TUTORIAL, *RUN, "output"), clone)
    assert "Nothing was found." in (folder / "churn/report.html").read_text()
    [(_, request)] = blocks(TUTORIAL, "json")
    [answer] = in_cpp(folder / "served/1", json.loads(request))
    assert answer["predictions"][0]["class"] == "yes"


@pytest.mark.parametrize(
    "page", [one for one in PAGES if blocks(one, *RUN) and one not in ("README.md", TUTORIAL)]
)
def test_the_examples_of_a_page_run_in_order(page, files, tmp_path):
    for name in set(re.findall(r"pretrained: ([\w/.-]+)", TEXT[page])):
        from_hub(name)
    follow(blocks(page, *RUN, "output"), shutil.copytree(files, tmp_path / "work"))


RELEASED_PAGES = [
    *[
        "architecture",
        "derived",
        "features",
        "input",
        "joins",
        "output",
        "pretrained",
        "rebuilding",
    ],
    *["runners", "serving", "shapes", "splits", "text", "tutorial"],
]
UPGRADE_STEPS = {
    "docs/splits.md": [
        ("  hash_as: {customer_id: int, support_calls: int}\n", "", "Remove `split.hash_as`")
    ],
}
"""For a page of the release: what to replace in its programs, and the changelog's words on it."""


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in RELEASED_PAGES)])
def test_the_programs_of_the_releases_manual_work(page, files, clone):
    """The counts that they print are not compared, since rows are split anew."""
    shown = subprocess.run(
        ["git", "show", f"{RELEASE}:{page}"], cwd=ROOT, capture_output=True, text=True
    )
    if shown.returncode:
        pytest.skip("The checkout lacks the release's commit")
    text = shown.stdout
    for old, new, words in UPGRADE_STEPS.get(page, ()):
        assert old in text and words in (ROOT / "CHANGELOG.md").read_text()
        text = text.replace(old, new)
    for name in set(re.findall(r"pretrained: ([\w/.-]+)", text)):
        from_hub(name)
    starts_in_clone = page in ("README.md", TUTORIAL)
    follow(
        blocks_in(text, *RUN), clone if starts_in_clone else shutil.copytree(files, clone / "work")
    )
