"""A SentencePiece model with the library's defaults has its unknown piece at 0, and no padding."""

import io

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf

import pipeline
from tests.harness import ALL_TRAIN, read
from tests.steps import Steps

TEXTS = ["ab ☃", "☃ ba ab ab ☃", "a"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("pieces"), io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["ab ba a b"] * 9), model_writer=model, vocab_size=6, minloglevel=2
    )
    (folder / "m.model").write_bytes(model.getvalue())
    op = {"op": "tokens", "tokenizer": "sentencepiece", "model": str(folder / "m.model")}
    features = {"text": op, "fixed": {**op, "column": "text", "max_length": 20, "pad": True}}
    settings = {"input": {"format": "text"}, "split": ALL_TRAIN, "output": {"shuffle": False}}
    output = Steps(folder, "\n".join(TEXTS), features=features, **settings).output()
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return pipeline.Dataset(output.path), pieces


def unpadded(rows, pad_id):
    return [row[row != pad_id].tolist() for row in np.asarray(rows)]


@pytest.mark.slow
def test_padding_is_told_from_the_unknown_piece(built):
    data, pieces = built
    ids, pad_id = pieces.encode(TEXTS), data.manifest["features"]["text"]["fitted"]["pad_id"]
    assert pieces.unk_id() == 0 == ids[0][-1] and pad_id == data.vocabulary_size("text") - 1 == 6
    batch = next(data.numpy("train", 3, shuffle=False))
    serve = tf.saved_model.load(f"{data.path}/serving/1").signatures["serving_default"]
    for rows in batch["text"], batch["fixed"], serve(text=tf.constant(TEXTS))["text"]:
        assert unpadded(rows, pad_id) == ids
        assert data.inverse("text", rows).tolist() == pieces.decode(ids)
    assert data.inverse("text", ids).tolist() == pieces.decode(ids)
    lengths = data.manifest["splits"]["train"]["lengths"]
    assert lengths["fixed"] == lengths["text"]

    packed = next(data.numpy("train", 1, features=["text"], pack=40))
    np.testing.assert_array_equal(packed["text"] == pad_id, packed["text_segment_ids"] == 0)
    _, target, weights = next(data.numpy("train", 3, seq2seq=("text", "text")))
    np.testing.assert_array_equal(target == pad_id, weights == 0)


@pytest.mark.parametrize("name", ["path/vocab.txt", "vocab.txt", "./vocab", "gs://b/vocab"])
def test_a_vocabulary_that_looks_like_a_file_is_explained(tmp_path, name):
    with pytest.raises(
        pipeline.ConfigError, match="`vocabulary` is a name by which features share"
    ):
        read(tmp_path, "t,n\na b,1\n", features={"t": {"op": "tokens", "vocabulary": name}})


def test_a_name_that_may_be_a_file_works_with_a_warning(tmp_path):
    features = {"t": {"op": "tokens", "vocabulary": "wmt.vocab", "normalize": None}}
    steps = Steps(tmp_path, "t,n\na b,1\n", features=features, split=ALL_TRAIN)
    assert "vocabulary_name" in steps.codes
