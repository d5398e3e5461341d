"""Groups and windows, read back with other people's parsers."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from tensorflow_serving.apis import input_pb2
from tfx_bsl.coders.sequence_example_coder import SequenceExamplesToRecordBatchDecoder

import pipeline
from tests.harness import ALL_TRAIN, TINY, example, mill

STUDENTS = "class,teacher,pupil,score,rank\na,T1,p1,.1,1\nb,T2,p2,.2,0\na,T1,p3,.3,0\n"
ELWC = {"format": "elwc", "shuffle": False}


def lists_of(output):
    records = [
        one for split in output.counts if output.counts[split] for one in output.records(split)
    ]
    return [input_pb2.ExampleListWithContext.FromString(record) for record in records]


def test_mq2008_becomes_ranking_lists(tmp_path, data):
    output = example(tmp_path, "mq2008.yaml", data / "ranking/mq2008")
    lists = lists_of(output)
    assert (len(lists), sum(len(one.examples) for one in lists)) == (156, 2874)
    found = [
        (
            one.context.features.feature["qid"].bytes_list.value[0].decode(),
            item.features.feature["label"].int64_list.value[0],
        )
        for one in lists
        for item in one.examples
    ]
    lines = [line.split() for line in (data / "ranking/mq2008/test.txt").read_text().splitlines()]
    assert sorted(found) == sorted((words[1][4:], int(words[0])) for words in lines)
    features, labels = next(pipeline.Dataset(output.path).numpy("train", 200))
    np.testing.assert_array_equal(features["mask"], labels >= 0)
    np.testing.assert_allclose(features["features"][features["mask"]].mean(0), 0, atol=1e-4)


def test_students_in_classes_are_loaded_with_a_mask_and_served(tmp_path):
    features = {
        "teacher": "vocabulary",
        "score": "keep",
        "letters": {"op": "tokens", "column": "pupil", "tokenizer": "chars"},
    }
    group = {"by": "class", "context": "teacher"}
    output = mill(
        tmp_path,
        STUDENTS,
        label="rank",
        features=features,
        group=group,
        split=ALL_TRAIN,
        output=ELWC,
    )
    assert [len(one.examples) for one in lists_of(output)] == [2, 1]
    assert output.manifest["splits"]["train"]["rows"] == 3
    data = pipeline.Dataset(output.path)
    batch, labels = next(data.numpy("train", 2, shuffle=False))
    assert labels.tolist() == [[1, 0], [0, -1]]
    assert batch["mask"].tolist() == [[True, True], [True, False]]
    assert batch["teacher"].tolist() == [2, 3]
    assert batch["letters"].tolist() == [[[2, 3], [2, 5]], [[2, 4], [0, 0]]]
    inputs = {"score": keras.Input([None]), "mask": keras.Input([None], dtype="bool")}
    data.export(
        keras.Model(inputs, keras.ops.where(inputs["mask"], inputs["score"] * 10, 0)),
        tmp_path / "m",
    )
    served = (model := tf.saved_model.load(tmp_path / "m")).signatures["serving_default"]
    np.testing.assert_allclose(served(score=tf.constant([0.1, 0.3]))["prediction"], [[1, 3]], 1e-6)
    assert list(model.signatures) == ["serving_default", "serving_examples"]


def test_sequence_examples_are_read_by_tensorflow_and_tfx_bsl(tmp_path, data):
    records = example(tmp_path, "stocks.yaml", data / "timeseries").records()
    table = pd.read_csv(
        data / "timeseries/stocks.csv", parse_dates=["date"], date_format="%b %d %Y"
    )
    context, steps, lengths = tf.io.parse_sequence_example(
        records,
        {"symbol": tf.io.FixedLenFeature([], tf.string)},
        {"price": tf.io.FixedLenSequenceFeature([], tf.float32)},
    )
    decoded = SequenceExamplesToRecordBatchDecoder("steps").DecodeBatch(records).to_pylist()
    assert len(records) == table.symbol.nunique()
    for row, symbol in enumerate(context["symbol"].numpy()):
        prices = np.log1p(table[table.symbol == symbol.decode()].sort_values("date").price)
        np.testing.assert_allclose(steps["price"][row, : lengths["price"][row]], prices, 1e-6)
        np.testing.assert_allclose(np.ravel(decoded[row]["steps"]["price"]), prices, 1e-6)
    assert records[0] == tf.train.SequenceExample.FromString(records[0]).SerializeToString(
        deterministic=True
    )


def test_a_long_group_is_refused_or_cut(tmp_path):
    text, group = "g,t\na,3\na,1\na,2\nb,9\n", {"by": "g", "order_by": "t", "max_rows": 2}
    settings = {"features": {"t": "keep"}, "split": ALL_TRAIN}
    with pytest.raises(pipeline.DataError, match=r"line 3 and line 4 .* of 3 rows.*too_long"):
        mill(tmp_path, text, group=group, **settings)
    output = mill(tmp_path, text, group={**group, "too_long": "cut"}, **settings)
    assert sorted(one.tolist() for one in output.stored()["t"]) == [[1, 2], [9]]
    assert (output.manifest["rows"]["written"], output.manifest["rows"]["filtered"]) == (3, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group": {"by": "class", "context": "score"}}, "line 2 and line 4 .* differ in 'score'"),
        ({"group": {"by": "class"}, "split": {"key": "pupil"}}, "differ in `split.key`"),
        (
            {"group": {"by": "class"}, "split": {"method": "column", "column": "pupil"}},
            "two splits",
        ),
        ({"windows": {"order_by": "rank", "length": 1}}, "line 3 and line 4 have the same time"),
        ({"windows": {"order_by": "rank", "length": 1}, "split": {"method": "random"}}, "overlap"),
        ({"output": {"format": "elwc"}}, "needs a `group`"),
    ],
)
def test_what_would_mix_up_a_group_is_an_error(tmp_path, settings, message):
    with pytest.raises(pipeline.Error, match=message):
        mill(tmp_path, STUDENTS, features={"score": "keep"}, **settings)


def test_groups_are_dealt_whole_by_count_and_by_time(tmp_path):
    text = "g,t\n" + "".join(f"{row // 3},{row}\n" for row in range(60))
    settings = {"group": {"by": "g"}, "features": {"t": "keep"}, "sizes": TINY}
    assert mill(tmp_path, text, split={"method": "random"}, **settings).counts == {
        "train": 16,
        "eval": 2,
        "test": 2,
    }
    split = {"method": "time", "column": "t", "cuts": {"test": 31}}
    output = mill(tmp_path, text, split=split, output={"shuffle": False}, **settings)
    assert np.stack(output.stored()["t"]).tolist() == np.arange(30).reshape(10, 3).tolist()


def expected_windows(values, splits, split, length, horizon, stride=1):
    views = np.lib.stride_tricks.sliding_window_view
    inside = (views(splits, length + horizon)[:, length:] == split).all(axis=1)
    return views(values, length + horizon)[inside][::stride]


def in_order(rows):
    return rows[np.lexsort(np.round(rows, 2).T)]


def test_hourly_windows_equal_numpys(tmp_path, data):
    output = example(tmp_path, "bikes.yaml", data / "timeseries")
    table, dataset = pd.read_csv(data / "timeseries/hour.csv"), pipeline.Dataset(output.path)
    splits = np.select(
        [table.dteday < "2012-09", table.dteday < "2012-11"], ["train", "eval"], "test"
    )
    for split in output.counts:
        features, label = next(dataset.numpy(split, 20_000))
        found = np.hstack(
            [dataset.inverse("cnt_past", features["cnt_past"]), dataset.inverse("cnt", label)]
        )
        expected = expected_windows(table.cnt.to_numpy(), splits, split, 24, 3)
        np.testing.assert_array_equal(in_order(found.round()), in_order(expected))
        assert output.manifest["splits"][split]["rows"] == (splits == split).sum()
    assert output.fitted("cnt")["mean"] == pytest.approx(table.cnt[splits == "train"].mean())
    past = keras.Input([24])
    dataset.export(keras.Model({"cnt_past": past}, past[:, -3:]), tmp_path / "m")
    model = tf.saved_model.load(tmp_path / "m")
    answer = model.signatures["serving_default"](cnt=tf.range(48, dtype=tf.int64))["prediction"]
    np.testing.assert_allclose(answer, [[21, 22, 23], [45, 46, 47]], atol=1e-3)


def test_windows_of_several_series_equal_numpys(tmp_path, data):
    windows = {"series": "symbol", "order_by": "date", "length": 12, "horizon": 2, "stride": 3}
    output = mill(
        tmp_path,
        path := data / "timeseries/stocks.csv",
        label="price",
        features={"symbol": "keep"},
        windows=windows,
        split={"cuts": {"test": "2008-01-01"}},
        sizes=TINY,
    )
    table = pd.read_csv(path, parse_dates=["date"], date_format="%b %d %Y")
    for split in "train", "test":
        features, label = next(pipeline.Dataset(output.path).numpy(split, 1000))
        for symbol, rows in table.groupby("symbol"):
            splits = np.where(rows.date < "2008", "train", "test")
            expected = expected_windows(rows.price.to_numpy("f"), splits, split, 12, 2, 3)
            found = np.hstack([features["price_past"], label])[
                features["symbol"] == symbol.encode()
            ]
            np.testing.assert_array_equal(in_order(found), in_order(expected))
    rows = output.manifest["rows"]
    assert rows["written"] + rows["filtered"] == len(table) > rows["written"]
