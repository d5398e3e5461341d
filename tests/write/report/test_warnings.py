import numpy as np
import pandas as pd
import pytest

from tests.steps import Steps


def table(rows=1200):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "part": np.where(np.arange(rows) < 900, "train", "test"),
            "x": random.normal(size=rows).round(5),
            "word": random.choice(list("abcd"), rows),
            "kind": random.choice(list("pq"), rows),
            "spare": random.normal(size=rows).round(3),
            "hint": random.normal(size=rows).round(3),
            "text": random.choice(["a b", "b c d"], rows),
            "y": random.choice(["no", "yes"], rows),
        }
    )


def built(folder, rows):
    features = {
        "x": "z_score",
        "spare": "z_score",
        "hint": "keep",
        "word": "vocabulary",
        "kind": "vocabulary",
        "text": {"op": "tokens", "max_length": 3},
    }
    split = {"method": "column", "column": "part"}
    return Steps(
        folder, rows.to_csv(index=False), label="y", features=features, split=split
    ).output()


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    rows = table()
    test = rows.part == "test"
    rows.loc[test, "x"] += 2
    rows.loc[test, "word"] = "new"
    rows.loc[rows.index % 5 > 0, "spare"] = np.nan
    rows.loc[3, "text"] = "a b c d e"
    rows = rows.assign(kind="p", y=np.where(rows.index % 15, "no", "yes"))
    rows["hint"] = rows.hint / 10 + (rows.y == "yes")
    rows.loc[0, "y"] = ""
    rows.loc[1199] = rows.loc[1].replace("train", "test")
    return built(tmp_path_factory.mktemp("planted"), rows)


@pytest.mark.parametrize(
    ("code", "columns", "counts"),
    [
        ("rejected_rows", None, {"rows": 1}),
        ("also_in_train", None, {"test": 1}),
        ("drift", ["x", "word"], None),
        ("unknown_values", ["word"], None),
        ("constant", ["kind"], None),
        ("mostly_empty", ["spare"], None),
        ("cut_text", ["text"], {"rows": 1}),
        ("imbalance", ["y"], None),
        ("possible_leak", ["hint"], None),
    ],
)
@pytest.mark.slow
def test_each_note_is_raised_by_its_cause(planted, code, columns, counts):
    [finding] = [finding for finding in planted.findings if finding["code"] == code]
    assert (set(finding.get("columns", ())), finding.get("counts")) == (set(columns or ()), counts)
    warning = finding["message"]
    page = (planted.path / "report.html").read_text()
    assert warning.split("`")[0].replace("'", "&#39;") in page


@pytest.mark.slow
def test_clean_data_raises_none(tmp_path):
    output = built(tmp_path, table())
    assert output.manifest["warnings"] == []
    assert "Nothing was found." in (output.path / "report.html").read_text()


@pytest.mark.slow
def test_a_category_or_a_number_that_decides_a_number_label_is_a_giveaway(tmp_path):
    rows = table().assign(y=lambda rows: rows.x * 3 + 1)
    rows["word"] = pd.qcut(rows.y, 50, labels=False).map("w{}".format)
    assert built(tmp_path, rows).noticed("possible_leak") == ["x", "word"]
