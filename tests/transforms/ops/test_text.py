import collections
import math
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_transform as tft

import pipeline
from pipeline.errors import ConfigError
from tests.harness import ALL_TRAIN, read, write
from tests.steps import Steps

IN_ORDER = {"split": ALL_TRAIN, "output": {"shuffle": False}}


def parallel(tmp_path, sides, **options):
    folder = write(tmp_path, sides)
    files = {name.split(".")[0]: str(folder / name) for name in sides}
    config = {"input": {"format": "parallel_text", "files": files}, "features": {"a": "keep"}}
    return read(tmp_path, None, **config | options)


TEXTS = ["the cat", "the", "The ﬁrst Café, the best!", "", "the cat sat on the mat"]
CLEAN = {"lowercase": True, "strip_accents": True, "split_punctuation": True}


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    options = {
        "plain": {},
        "clean": CLEAN,
        "padded": {"max_length": 2, "pad": True},
        "marked": {"max_length": 4, "start": True, "end": True},
        "chars": {"tokenizer": "chars"},
        "pairs": {"ngrams": 2},
        "shared": {"vocabulary": "both"},
        "other": {"vocabulary": "both", "column": "other"},
        "weights": {"op": "tfidf", "top_k": 3},
    }
    features = {name: {"op": "tokens", "column": "text", **own} for name, own in options.items()}
    text = "text;other\n" + "".join(f"{one};dog dog cat\n" for one in TEXTS)
    return Steps(
        tmp_path_factory.mktemp("text"),
        text,
        input={"delimiter": ";"},
        features=features,
        **IN_ORDER,
    ).output()


@pytest.fixture(scope="module")
def stored(output):
    return next(iter(pipeline.Dataset(output.path).load("train", 9, shuffle=False)))


def test_ids_and_their_inverse(output, stored):
    data = pipeline.Dataset(output.path)
    assert stored["plain"][:2].to_list() == [[2, 3], [2]]
    assert stored["padded"][:2].numpy().tolist() == [[2, 3], [2, 0]]
    assert data.inverse("clean", stored["clean"])[2] == "the first cafe , the best !"
    assert data.inverse("chars", stored["chars"]).tolist() == [
        unicodedata.normalize("NFKC", t) for t in TEXTS
    ]
    assert data.inverse("pairs", stored["pairs"][0]) == "the cat the cat"
    assert data.inverse("plain", data.transform([{"text": "the yak"}])["plain"]) == ["the <unk>"]
    start, end = (output.fitted("marked")[key] for key in ("start_id", "end_id"))
    assert stored["marked"][3:].to_list() == [[start, end], [start, 2, 3, end]]
    assert stored["other"][0].numpy().tolist() == [2, 2, 3] and stored["shared"][0][1] == 3


def test_cuts_and_lengths_are_counted(output):
    train = output.manifest["splits"]["train"]
    assert train["cut"] == {"marked": 2, "padded": 2}
    assert train["lengths"]["plain"] == [[0, 1], [1, 1], [2, 1], [5, 1], [6, 1]]
    assert "padded" in output.noticed("cut_text") and "plain" not in output.noticed("cut_text")


def test_tfidf_by_its_definition(stored):
    texts = [unicodedata.normalize("NFKC", text).split() for text in TEXTS]
    having = collections.Counter(word for text in texts for word in set(text))
    top = sorted(having, key=lambda word: (-having[word], word))[:3]
    expected = [
        [
            text.count(word) / max(len(text), 1) * (1 + math.log(6 / (having[word] + 1)))
            for word in top
        ]
        for text in texts
    ]
    np.testing.assert_allclose(stored["weights"], expected, rtol=1e-6)


@pytest.mark.slow
def test_tf_transform_and_serving_read_and_give_the_same(output, stored):
    graph = tft.TFTransformOutput(str(output.path))
    raw = {"text": tf.constant(TEXTS), "other": tf.constant(["dog dog cat"] * 5)}
    served = tf.saved_model.load(output.path / "serving/1").signatures["serving_default"](**raw)
    parsed = tf.io.parse_example(output.records(), graph.transformed_feature_spec())
    for found in served, parsed, graph.transform_raw_features(raw):
        assert found.keys() == stored.keys()
        for name, values in found.items():
            dense = [
                one.to_tensor() if isinstance(one, tf.RaggedTensor) else one
                for one in (values, stored[name])
            ]
            np.testing.assert_array_equal(*dense, err_msg=name)
    assert output.manifest["requires"] == ["tensorflow_text"]


def test_features_that_share_a_vocabulary_must_tokenize_alike(tmp_path):
    features = {
        "a": {"op": "tokens", "vocabulary": "v"},
        "b": {"op": "tokens", "vocabulary": "v", "lowercase": True},
    }
    with pytest.raises(ConfigError, match="share a vocabulary"):
        parallel(tmp_path, {"a": "x", "b": "y"}, features=features)
