"""Each message that quotes a setting is followed, and the setting does what it says."""

import datetime
import re

import numpy as np
import pytest

import pipeline
from pipeline.config import loading
from pipeline.messages import advice
from tests.harness import ALL_TRAIN, read, write
from tests.steps import Steps


def settings_in(message):
    quoted = re.findall(r"`((?:columns|input|label|split): .*?)`", message)
    return [loading.parse_yaml(one, "the message") for one in quoted]


def one_column(cells):
    return "x,v\n" + "".join(f'{row / 7},"{cell}"\n' for row, cell in enumerate(cells))


@pytest.mark.parametrize("name", ["a: b", "no", "1", "it's, {x}", "é #"])
def test_any_name_stays_text(name):
    assert settings_in(advice.for_column(name, type="int")) == [
        {"columns": {name: {"type": "int"}}}
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12 kg", "7,5 kg"], [12, 7.5]),
        (["1", "2", "NA", "3", "4", "n.d.", "n.d.", "n.d."], [1, 2, None, 3, 4, None, None, None]),
        (["$1", "$2", "$3", "$4", "free", "free", "free"], [1, 2, 3, 4, None, None, None]),
    ],
)
def test_text_that_looks_like_numbers(tmp_path, cells, values):
    [settings] = settings_in(read(tmp_path, one_column(cells)).warnings)
    followed = read(tmp_path, one_column(cells), **settings)
    assert (followed.values["v"], followed.warnings, followed.rejects) == (values, "", [])


@pytest.mark.parametrize(
    ("cells", "firsts"),
    [
        (["1,250", "5,500"], [1.25, 1250]),
        (["1,250 €", "5,500 €"], [1.25, 1250]),
        (["01/02/1970", "03/04/1970"], [31 * 86_400e6, 86_400e6]),
    ],
)
def test_either_way_out_of_an_ambiguity(tmp_path, cells, firsts):
    text = "v\n" + "".join(f'"{cell}"\n' for cell in cells)
    with pytest.raises(pipeline.ConfigError) as raised:
        read(tmp_path, text)
    choices = settings_in(str(raised.value))
    assert [read(tmp_path, text, **one).values["v"][0] for one in choices] == firsts


def test_a_spreadsheets_serial_dates(tmp_path):
    text = "start_date\n45353\n45353.5\n"
    followed = read(tmp_path, text, **settings_in(read(tmp_path, text).warnings)[0])
    noon = datetime.datetime(2024, 3, 2, 12, tzinfo=datetime.UTC).timestamp() * 1e6
    assert (followed.values["start_date"], followed.warnings) == ([noon - 43_200e6, noon], "")


def test_answers_that_are_to_stay_apart(tmp_path):
    text = one_column(["Yes", "yes", "no"])
    followed = read(tmp_path, text, **settings_in(read(tmp_path, text).warnings)[0])
    assert (followed.config.columns["v"].replace, followed.warnings) == ({}, "")


def test_a_column_that_some_files_lack(tmp_path):
    files = {"a.csv": "x,z\n1,2\n", "b.csv": "x\n3\n"}
    with pytest.raises(pipeline.DataError) as raised:
        read(tmp_path, files)
    assert read(tmp_path, files, **settings_in(str(raised.value))[0]).values["z"] == [2, None]
    files = {"a.csv": "x\n3\n", "b.csv": "x,z\n1,2\n"}
    followed = read(tmp_path, files, **settings_in(read(tmp_path, files).warnings)[0])
    assert (followed.values["z"], followed.warnings) == ([None, 2], "")


def test_nothing_is_said_of_columns_that_nothing_uses(tmp_path):
    text = "x,kg,fine,day,yes\n1,2 kg,16777216.5,01/02/2024,Yes\n2,3 kg,16777217,03/04/2024,yes\n"
    declared = {"fine": "float", "kg": {}, "day": {}}
    assert read(tmp_path, text, features={"x": "keep"}, columns=declared).warnings == ""


def built(folder, files, **config):
    return Steps(folder, files, split=ALL_TRAIN, **config).output()


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    """One table with several faults, built as it is and again with all the advice."""
    folder, random = tmp_path_factory.mktemp("messy"), np.random.default_rng(0)
    sexes = ["male", "female"] * 98 + ["Male", "male.", "ｍａｌｅ", "female"]
    levels = [
        f"{one:.1f}" for one in np.where(np.arange(200) % 6, random.normal(2, 0.4, 200), -200)
    ]
    rows = zip(sexes, [*levels[:-1], "NA"], random.choice(["-1", "+1"], 200), strict=True)
    files = write(folder, "sex,level,y\n" + "".join(",".join(row) + "\n" for row in rows))
    before, config = built(folder, files, label="y"), {"columns": {}}
    for settings in settings_in(before.warnings):
        config["columns"] |= settings.pop("columns", {})
        config |= settings
    return before, built(folder, files, **config)


@pytest.mark.slow
def test_with_all_advice_followed_no_warning_is_left(messy):
    assert (len(messy[0].manifest["warnings"]), messy[1].warnings) == (3, "")


@pytest.mark.slow
def test_a_number_that_stands_for_none(messy):
    before, after = messy
    assert "'level' is -200 in 17% of train" in before.warnings
    assert before.fitted("level")["mean"] < -30
    assert after.fitted("level")["mean"] == pytest.approx(2, abs=0.1)


@pytest.mark.slow
def test_spellings_of_one_category(messy):
    assert [one.fitted("sex")["tokens"] for one in messy] == [5, 2]


@pytest.mark.slow
def test_classes_that_are_not_numbered_from_zero(messy):
    before, after = (pipeline.Dataset(one.path) for one in messy)
    for attribute in "class_names", "class_weights":
        with pytest.raises(pipeline.ConfigError, match=r"label\.classes"):
            getattr(before, attribute)
    assert after.class_names == ["-1", "1"]
    assert set(messy[1].stored()["y"]) == {0, 1}


@pytest.mark.slow
def test_no_class_zero_is_invented(tmp_path):
    output = built(tmp_path, one_column([1, 2, 3] * 9), label="v")
    assert "classes: [1, 2, 3]" in output.warnings and set(output.stored()["v"]) == {1, 2, 3}
    with pytest.raises(pipeline.ConfigError, match=r"label\.classes"):
        _ = pipeline.Dataset(output.path).class_names


@pytest.mark.slow
def test_a_mostly_empty_column_and_ids_that_are_not_constant(tmp_path):
    text = "author_id,v\n" + "".join(
        f"{15 * 10**17 + row % 5},{'' if row % 4 else row}\n" for row in range(80)
    )
    [warning] = built(tmp_path, text).manifest["warnings"]
    assert "'v' (75%) is mostly empty" in warning and "`flag_missing: true`" in warning
    features = {"author_id": "vocabulary", "v": {"op": "z_score", "flag_missing": True}}
    assert built(tmp_path, text, features=features).warnings == ""
