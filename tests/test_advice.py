"""Each message that quotes a setting is followed, and the setting does what it says."""

import re

import pytest

import pipeline
from pipeline.config import loading
from pipeline.messages import advice
from tests.harness import ALL_TRAIN, read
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


@pytest.mark.slow
def test_no_class_zero_is_invented(tmp_path):
    output = built(tmp_path, one_column([1, 2, 3] * 9), label="v")
    assert "class_numbers" in output.codes and set(output.stored()["v"]) == {1, 2, 3}
    with pytest.raises(pipeline.ConfigError, match=r"label\.classes"):
        _ = pipeline.Dataset(output.path).class_names
    followed = built(tmp_path, one_column([1, 2, 3] * 9), **settings_in(output.warnings)[0])
    assert set(followed.stored()["v"]) == {0, 1, 2}


@pytest.mark.slow
def test_a_mostly_empty_column_and_ids_that_are_not_constant(tmp_path):
    text = "author_id,v\n" + "".join(
        f"{15 * 10**17 + row % 5},{'' if row % 4 else row}\n" for row in range(80)
    )
    assert built(tmp_path, text).codes == ["mostly_empty"]
    features = {"author_id": "vocabulary", "v": {"op": "z_score", "flag_missing": True}}
    assert built(tmp_path, text, features=features).warnings == ""
