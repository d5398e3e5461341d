"""`checks` decides which findings stop a run."""

import ast

import pytest

from pipeline.errors import ConfigError
from pipeline.messages.findings import CODES, OUTCOMES
from tests.harness import ALL_TRAIN, ROOT, write
from tests.steps import Steps
from tests.tables import Stop

ROWS = "Sales\nx,sparse,y\n" + "".join(
    f"{n}.5,{n if n % 9 == 0 else ''},{n % 2}\n" for n in range(300)
)
CONFIG = {"features": {"x": "z_score", "sparse": "z_score"}, "label": "y", "split": ALL_TRAIN}


def built(folder, **checks):
    return Steps(folder, ROWS, checks=checks, **CONFIG).output()


def test_each_code_has_one_outcome_and_is_raised_somewhere():
    assert sum(map(len, OUTCOMES.values())) == len(CODES)
    sources = [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("transforms/**/*.py")]
    calls = [
        node
        for path in sources
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant)
    ]
    assert CODES.keys() <= {call.args[0].value for call in calls}


@pytest.mark.slow
def test_a_note_warns_a_mend_is_reported_and_an_allowed_note_is_silent(tmp_path):
    output = built(tmp_path)
    outcomes = {finding["code"]: finding["outcome"] for finding in output.findings}
    assert outcomes == {"title_row": "mend", "mostly_empty": "note"}
    assert len(output.manifest["warnings"]) == 1
    assert "What was mended" in (output.path / "report.html").read_text()
    allowed = built(tmp_path, fail_on="mostly_empty", allow={"mostly_empty": ["sparse"]})
    assert allowed.codes == output.codes and not allowed.manifest["warnings"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("checks", "code"),
    [
        ({"fail_on": ["mostly_empty"]}, "mostly_empty"),
        ({"fail_on": ["mostly_empty"], "allow": {"mostly_empty": ["x"]}}, "mostly_empty"),
        ({"fail_on": ["title_row"]}, "title_row"),
        ({"min_rows": 301}, "too_few_rows"),
    ],
)
def test_the_gate_stops_before_anything_is_published(tmp_path, checks, code):
    assert Stop(built, tmp_path, **checks).codes == [code]
    assert not list(tmp_path.glob("output*/manifest.json"))


def test_an_unknown_code_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="'drift'"):
        Steps(tmp_path, write(tmp_path, ROWS), checks={"fail_on": ["drifts"]})
