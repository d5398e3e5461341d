import json

import pandas as pd
import pytest

from pipeline.errors import ConfigError, DataError
from tests.harness import read


def test_nested_json_by_dotted_name_with_odd_lines_set_aside(tmp_path):
    lines = [
        '{"a": 1, "user": {"age": 30, "a/b": "x"}}',
        "",
        '{"a": 2, "user": null}',
        '{"a": 3, broken',
        "[1]",
        '{"a": "many", "user": {"age": 1}}',
        '{"user": {"age": "41"}, "a": 9007199254740993}',
    ]
    reading = read(tmp_path, {"a.jsonl": "\r\n".join(lines)}, columns={"a": "int"}, block_bytes=50)
    assert reading.values == {
        "a": [1, 2, 2**53 + 1],
        "user.age": [30, None, 41],
        "user.a/b": ["x", "", ""],
    }
    assert [row["line"] for row in reading.rejects] == [4, 5, 6]


def test_json_nested_past_the_limit_is_refused(tmp_path):
    shallow = json.dumps({"a": "[" * 100, "b": 1})
    with pytest.raises(DataError, match="line 2: JSON may nest 64"):
        read(tmp_path, {"a.jsonl": shallow + '\n{"a": ' + "[" * 100_000 + "]" * 100_000 + "}"})


def test_parquet_structs_by_dotted_name(tmp_path):
    frame = pd.DataFrame(
        {"p": [{"x": 1.0, "ok": True}, {"x": 2.0, "ok": None}], "zip": ["10", "20"]}
    )
    reading = read(tmp_path, {"a.parquet": frame.to_parquet()})
    assert reading.values == {"p.x": [1, 2], "p.ok": [1, None], "zip": ["10", "20"]}


@pytest.mark.parametrize(
    ("files", "error", "message"),
    [
        ({"a.parquet": "x\n1\n"}, DataError, "Cannot read .*a.parquet"),
        ({"a.tfrecord": "x,y,z\n1,2,3\n4,5,6\n"}, DataError, "not a TFRecord file"),
        ({"a.json": '[\n{"a": 1},\n{"a": 2},\n]'}, DataError, "not JSON Lines"),
        ({"a.csv": "x\n1\n", "b.jsonl": "{}"}, ConfigError, "mixes formats"),
    ],
)
def test_a_file_of_another_format_is_named(tmp_path, files, error, message):
    with pytest.raises(error, match=message):
        read(tmp_path, files)
