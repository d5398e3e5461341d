import json

import pytest
import tensorflow as tf
from tensorflow_serving.apis import input_pb2

from pipeline.cli import commands
from tests.harness import ALL_TRAIN
from tests.steps import Steps

NASTY = "\x1b[2J\x9b\u202e"


@pytest.fixture
def show(capsys):
    def run(*arguments, status=0):
        assert commands.execute(["show", *map(str, arguments)]) == status
        printed = capsys.readouterr()
        assert not set(NASTY) - set("[2J") & set(printed.out + printed.err)
        return printed.err if status else printed.out

    return run


def specs_of(text):
    exec(text[text.index("\n# ") :], names := {"tf": tf})
    return names


def written(path, compression="", count=3):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for index in range(count):
            found = (example := tf.train.Example()).features.feature
            found[f"name{NASTY}"].bytes_list.value.append(NASTY.encode())
            found["blob"].bytes_list.value.append(b"\xff")
            found["ids"].int64_list.value.extend(range(index))
            found["pair"].float_list.value.extend([0.1, float("nan")])
            writer.write(example.SerializeToString())
    return path


@pytest.mark.slow
def test_an_outputs_records_as_a_table_and_as_json(tmp_path, show):
    text = f"n,w,t,y\n1,a{NASTY},one two,no\n2,b,two,yes\n"
    features = {"n": "keep", "w": "one_hot", "t": "tokens"}
    path = (
        Steps(
            tmp_path, text, label="y", features=features, split=ALL_TRAIN, output={"shuffle": False}
        )
        .output()
        .path
    )
    assert json.loads(show(path, "--json", "--limit", 1)) == {
        "n": 1,
        "t": [3, 2],
        "w": [0, 0, 1, 0],
        "y": 0,
    }
    rows = list(map(json.loads, show(path, "--json", "--words").splitlines()))
    assert rows == [
        {"n": 1, "t": "one two", "w": f"a{NASTY}", "y": "no"},
        {"n": 2, "t": "two", "w": "b", "y": "yes"},
    ]
    lines = show(path, "--words").splitlines()
    assert lines[0].startswith("Read 2 rows")
    assert [lines[-3].split(), lines[-1].split()] == [list("ntwy"), ["2", "two", "b", "yes"]]
    assert "Did you mean 'train'" in show(path, "--split", "trian", status=2)


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_anyones_examples_get_a_spec_that_parses_them(tmp_path, show, compression):
    text = show(path := written(tmp_path / "a", compression))
    assert "3 records of Example" in text
    records = list(tf.data.TFRecordDataset(str(path), compression))
    parsed = tf.io.parse_example(records, specs_of(text)["spec"])
    assert (parsed["ids"].to_list(), parsed["pair"].shape) == ([[], [0], [0, 1]], (3, 2))
    row = json.loads(show(path, "--json").splitlines()[2])
    assert row == {
        "blob": {"base64": "/w=="},
        "ids": [0, 1],
        f"name{NASTY}": NASTY,
        "pair": [0.1, None],
    }


def test_damage_is_reported_with_its_offset(tmp_path, show):
    whole, start = (
        written(tmp_path / "a").read_bytes(),
        written(tmp_path / "b", count=1).stat().st_size,
    )
    (tmp_path / "flipped").write_bytes(whole[: start + 20] + b"?" + whole[start + 21 :])
    assert f"damaged record at byte {start}" in show(tmp_path / "flipped", status=1)
    (tmp_path / "cut").write_bytes(written(tmp_path / "c", "GZIP", 500).read_bytes()[:-300])
    assert "byte" in show(tmp_path / "cut", status=1)
    (tmp_path / "text").write_text("a,b\n1,2\n3,4\n")
    assert "not a TFRecord file" in show(tmp_path / "text", status=1)


@pytest.mark.parametrize("name", ["train_elwc", "eval_elwc", "train_numerical_elwc"])
def test_tensorflow_rankings_lists(data, show, name):
    records = list(
        tf.data.TFRecordDataset(
            path := f"{data}/ranking/tf_ranking/{name}.tfrecord"
        ).as_numpy_iterator()
    )
    text = show(path)
    assert f"{len(records)} records of ExampleListWithContext" in text
    items = input_pb2.ExampleListWithContext.FromString(records[0]).examples
    parsed = tf.io.parse_example(
        [one.SerializeToString() for one in items], specs_of(text)["example_spec"]
    )
    assert parsed.keys() >= items[0].features.feature.keys()


def test_sequence_examples(data, show):
    records = list(
        tf.data.TFRecordDataset(path := f"{data}/sequence_example/data_tfrecord.gz", "GZIP")
    )
    text = show(path)
    assert f"{len(records):,} records of SequenceExample" in text
    specs = specs_of(text)
    _, steps, _ = tf.io.parse_sequence_example(
        records, specs["context_spec"], specs["sequence_spec"]
    )
    assert steps.keys() == specs["sequence_spec"].keys() != set()
