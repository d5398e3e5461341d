import datetime
import gzip
import io
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from pipeline.config.input import Input
from pipeline.errors import ConfigError, DataError
from pipeline.input import readers
from pipeline.input.sources import Source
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
        ({"a.json": '{\n"rows": [1,\n2]\n}'}, DataError, "neither JSON Lines"),
        ({"a.json": "[[1, 2], [3, 4]]"}, DataError, "neither JSON Lines"),
        ({"a.json": '[\n{"a": 1},\n{"a": 2'}, DataError, "line 3: the JSON array is malformed"),
        ({"a.json": '[{"a": 1}]\n[{"a": 2}]'}, DataError, "line 2: .* the end of the file"),
        ({"a.json": "[" * 100_000}, DataError, "too deep"),
        ({"a.csv": "x\n1\n", "b.jsonl": "{}"}, ConfigError, "mixes formats"),
    ],
)
def test_a_file_of_another_format_is_named(tmp_path, files, error, message):
    with pytest.raises(error, match=message):
        read(tmp_path, files)


ROWS = [
    {"size": index + 0.5, "note": f'é "], {index}\n', "at": {"n": index}} for index in range(60)
]


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": json.dumps(ROWS)},
        {"a.json": "\ufeff" + json.dumps(ROWS, indent=2, ensure_ascii=False).replace("\n", "\r\n")},
        {"a.json": "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]\n"},
        {"a.json.gz": gzip.compress(json.dumps(ROWS[:9]).encode()), "b.json": json.dumps(ROWS[9:])},
    ],
    ids=["compact", "pretty", "row per line", "two files"],
)
def test_a_json_array_is_read_as_its_lines_would_be(tmp_path, monkeypatch, files):
    monkeypatch.setattr("pipeline.input.readers.jsonl._PIECE_BYTES", 7)
    lines = read(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, ROWS))})
    assert read(tmp_path, files, block_bytes=2000).values == lines.values
    assert lines.values["at.n"] == list(range(60))


def test_an_item_that_is_no_object_is_rejected_by_its_number(tmp_path):
    reading = read(tmp_path, {"a.jsonl": '[{"a": 1.5}, [{"a": 2}], {"a": NaN}]'})
    assert (reading.values, [row["line"] for row in reading.rejects]) == ({"a": [1.5, None]}, [2])


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
    return {"a.parquet": file.getvalue()}


def test_a_column_that_cannot_be_stored_is_passed_over_unless_it_is_named(tmp_path):
    files = parquet(
        x=[0.5, 1.5],
        attrs=pa.array([[("k", 1.0)], []], pa.map_(pa.string(), pa.float64())),
    )
    listed = read(tmp_path, files, features={"x": "z_score"})
    assert (listed.values, listed.warnings) == ({"x": [0.5, 1.5]}, "")
    assert read(tmp_path, files).codes == ["left_out"]
    with pytest.raises(ConfigError, match=r"'attrs' holds map<.*cannot be stored"):
        read(tmp_path, files, features={"attrs": "keep"})


def test_durations_and_times_of_day_are_seconds(tmp_path):
    files = parquet(wait=[datetime.timedelta(seconds=30.5), None], clock=[datetime.time(1, 30)] * 2)
    assert read(tmp_path, files).values == {"wait": [30.5, None], "clock": [5400, 5400]}


def test_a_list_of_ints_with_gaps_gets_an_op_that_can_store_it(tmp_path):
    reading = read(tmp_path, parquet(counts=[[1, None], [2]]))
    assert (reading.rejects, reading.config.features["counts"][0].flag_missing) == ([], True)


@pytest.mark.parametrize("kind", [pa.string(), pa.dictionary(pa.int32(), pa.string())])
def test_parquet_is_read_by_its_decoded_size(tmp_path, kind):
    path, rows = tmp_path / "a.parquet", 10_000
    pyarrow.parquet.write_table(pa.table({"a": pa.repeat("x" * 1000, rows).cast(kind)}), path)
    reader = readers.reader_for(Input(format="parquet"))
    parts = list(reader.cells(Source(str(path), path.stat().st_size), 2**20))
    assert max(len(cells.lines) for cells in parts) * 1000 < 2 * 2**20
    assert [line for cells in parts for line in cells.lines] == list(range(1, rows + 1))
