"""A tagger, from its records to its answers."""

import json

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import DataError
from tests.dataset.test_any_client import exported, in_cpp, strings
from tests.harness import run_job, write
from tests.pretrained import as_jsonl
from tests.transforms.ops.test_pretrained import IN_ORDER, lists
from tests.transforms.ops.test_tags import ROWS, SENTENCES, op_of


def tagger_that_knows(data):
    """Returns a model that gives each token the class of its id's remainder."""
    import keras

    size, classes = data.manifest["features"]["words"]["size"], 3
    ids = keras.Input([None], dtype="int64", name="words")
    embedding = keras.layers.Embedding(size, classes)
    model = keras.Model({"words": ids}, embedding(ids))
    embedding.set_weights([np.eye(classes)[np.arange(size) % classes] * 9])
    return model


@pytest.mark.slow
@pytest.mark.parametrize("model", ["bert", "gpt"])
def test_a_tagger_is_trained_served_and_scored(tmp_path, request, run, model):
    import keras

    folder = request.getfixturevalue(model)
    output = run_job(tmp_path, as_jsonl(ROWS), features=op_of(folder), **IN_ORDER)
    data, stored = pipeline.Dataset(output.path), output.stored()
    assert run("verify", output.path)[0] == 0
    tagger = tagger_that_knows(data)
    features, tags = next(data.numpy("train", 3, shuffle=False))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=-100)
    real = tags != -100
    scores = tagger({"words": features["words"]}).numpy()
    assert real.sum() == sum((row != -100).sum() for row in stored["tags"]) < real.size
    assert float(loss(tags, scores)) == pytest.approx(float(loss(tags[real], scores[real])))
    assert [tag for tag in data.inverse("tags", tags)[0] if tag] == SENTENCES[0][1]
    packed = next(data.numpy("train", 1, pack=64))
    assert (packed["tags"] != -100).sum() == real.sum()
    assert lists(data.transform(ROWS)["tags"]) == lists(stored["tags"])
    sentence = data.transform([{"words": " ".join(ROWS[0]["words"])}])
    assert "tags" not in sentence and lists(sentence["words"]) == lists(stored["words"])[:1]
    with pytest.raises(DataError, match="Row 0: column 'tags' does not have one tag"):
        data.transform([{"words": ["a"], "tags": ["B", "O"]}])

    expected = [
        [
            "BIO"[ids[numbers == word][0] % 3] if word in numbers else ""
            for word in range(1, len(row["words"]) + 1)
        ]
        for row, ids, numbers in zip(
            ROWS, stored["words"], stored["words_word_numbers"], strict=True
        )
    ]
    requests = [{"words": json.dumps(row["words"])} for row in ROWS]
    requests[0]["words"] = " ".join(ROWS[0]["words"])
    if model == "gpt":
        pairs = zip(lists(stored["words"]), lists(stored["words_word_numbers"]), strict=True)
        requests = [{"words_ids": str(ids), "words_word_numbers": str(at)} for ids, at in pairs]
    served = exported(data, tagger, from_logits=True)
    [answer] = in_cpp(served, strings(*requests))
    padded = [row + [""] * (4 - len(row)) for row in expected]
    assert [prediction["classes"] for prediction in answer["predictions"]] == padded
    new = write(tmp_path, as_jsonl({"words": row["words"]} for row in ROWS))
    flags = "--input", new, "--model", served, "--output", tmp_path / "scores"
    status, _, error = run("predict", output.path, *flags)
    assert status == 0, error
    assert lists(pd.read_parquet(tmp_path / "scores")["classes"]) == expected
