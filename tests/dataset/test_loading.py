import math
import shutil

import numpy as np
import pytest
import tensorflow as tf

import pipeline
from tests.harness import TABLE_FEATURES, table_text
from tests.steps import Steps


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    split = {"method": "random", "ratios": {"train": 0.8, "eval": 0.2}}
    config = {"features": TABLE_FEATURES, "label": "y", "split": split, "output": {"num_shards": 4}}
    return Steps(tmp_path_factory.mktemp("load"), table_text(500), **config).output()


@pytest.fixture(scope="module")
def dataset(output):
    return pipeline.Dataset(output.path)


def ids(batches):
    return np.concatenate([features["id"] for features, _ in batches]).tolist()


def test_other_splits_come_in_stored_order_with_a_known_length(output, dataset):
    batches, stored = dataset.load("eval", 32), output.stored("eval")
    assert len(batches) == math.ceil(100 / 32) and len(dataset.load("eval")) == 100
    features, labels = next(iter(dataset.load("eval", 100)))
    np.testing.assert_array_equal(labels, stored.pop("y"))
    np.testing.assert_equal({name: values.numpy() for name, values in features.items()}, stored)
    assert next(iter(dataset.load("eval")))[0]["id"] == stored["id"][0]


@pytest.mark.slow
def test_train_is_shuffled_by_the_seed_and_anew_in_each_epoch(output, dataset):
    twice = ids(dataset.load("train", 64, epochs=2))
    assert twice[:400] != twice[400:]
    assert sorted(twice[:400]) == sorted(twice[400:]) == sorted(output.stored()["id"])
    assert ids(dataset.load("train", 64, epochs=2)) == twice
    assert ids(dataset.load("train", 64, seed=1)) != twice[:400]
    assert ids(dataset.load("train", 64, shuffle=False)) == output.stored()["id"].tolist()


@pytest.mark.parametrize("workers", [2, 3])
def test_workers_share_out_every_record_once(output, dataset, workers):
    parts = [ids(dataset.load("train", 50, worker=(index, workers))) for index in range(workers)]
    assert sorted(np.concatenate(parts)) == sorted(output.stored()["id"])


def test_chosen_features_as_numpy(dataset):
    batches = list(dataset.numpy("eval", 30, features=["x"], drop_remainder=True))
    assert [(list(x), type(y), len(y)) for x, y in batches] == [(["x"], np.ndarray, 30)] * 3


def test_sizes_names_and_weights(output, dataset):
    stored = output.stored()
    assert dataset.vocabulary_size("word") == stored["word"].max() + 1
    assert dataset.class_names == ["no", "yes"]
    assert dataset.class_weights == pytest.approx(dict(enumerate(200 / np.bincount(stored["y"]))))


def test_what_would_yield_nothing_is_a_named_error(tmp_path, dataset):
    with pytest.raises(pipeline.DataError, match=r"'eval' has too few .* 100, .* 101"):
        dataset.load("eval", 101, drop_remainder=True)
    with pytest.raises(pipeline.DataError, match="no records for worker 98 of 99"):
        dataset.load("eval", worker=(98, 99))
    with pytest.raises(pipeline.ConfigError, match=r"no split 'evl'\. Did you mean 'eval'"):
        dataset.load("evl")
    with pytest.raises(pipeline.ConfigError, match="no feature 'wort'"):
        dataset.load(features=["wort"])
    with pytest.raises(pipeline.DataError, match="not a complete output"):
        pipeline.Dataset(tmp_path)


def test_a_damaged_shard_is_an_error(tmp_path, output):
    copy = pipeline.Dataset(shutil.copytree(output.path, tmp_path / "copy"))
    shard = next((tmp_path / "copy/eval").iterdir())
    data = shard.read_bytes()
    shard.write_bytes(data[:50] + bytes([data[50] ^ 1]) + data[51:])
    with pytest.raises(tf.errors.DataLossError):
        list(copy.load("eval", 10))
    with pytest.raises(pipeline.DataError, match="damaged"):
        list(copy.numpy("eval", 10))
    shard.write_bytes(data[:-1])
    with pytest.raises(pipeline.DataError, match=f"{shard.name} is damaged"):
        copy.load("eval")
