"""Groups and windows, read back with other people's parsers."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from tensorflow_serving.apis import input_pb2
from tfx_bsl.coders.sequence_example_coder import SequenceExamplesToRecordBatchDecoder

import pipeline
from tests.harness import TINY, example, run_job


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
    hours = np.random.default_rng(0).permutation(48)
    request = {"cnt": hours, "dteday": hours // 24 * 86_400, "hr": hours % 24}
    answer = model.signatures["serving_default"](**request)["prediction"]
    np.testing.assert_allclose(answer, [[45, 46, 47]], atol=1e-3)


def test_windows_of_several_series_equal_numpys(tmp_path, data):
    windows = {"series": "symbol", "order_by": "date", "length": 12, "horizon": 2, "stride": 3}
    output = run_job(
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
