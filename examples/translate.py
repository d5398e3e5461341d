"""Trains a small translator on the output of multi30k.yaml, and translates a sentence.

Usage: translate.py OUTPUT_FOLDER
"""

import sys

import keras
import numpy as np

import pipeline

WIDTH = 96


def make_model(data: pipeline.Dataset) -> keras.Model:
    source, heard = (keras.Input([None], dtype="int64") for _ in range(2))
    words = keras.layers.Embedding(data.vocabulary_size("en"), WIDTH)(source)
    hidden = keras.layers.Embedding(data.vocabulary_size("de"), WIDTH)(heard)
    hidden = keras.layers.GRU(WIDTH, return_sequences=True)(hidden)
    hidden = keras.layers.Concatenate()([hidden, keras.layers.Attention()([hidden, words])])
    scores = keras.layers.Dense(data.vocabulary_size("de"))(hidden)
    return keras.Model({"encoder_input": source, "decoder_input": heard}, scores)


def translate(data: pipeline.Dataset, model: keras.Model, sentence: str) -> str:
    marks = data.manifest["features"]["de"]["fitted"]
    source, ids = np.stack(data.transform([{"en": sentence}])["en"]), [marks["start_id"]]
    while ids[-1] != marks["end_id"] and len(ids) < 30:
        scores = model({"encoder_input": source, "decoder_input": np.array([ids])})
        ids.append(int(np.argmax(scores[0, -1])))
    return str(data.inverse("de", ids))


def main(folder: str) -> None:
    data = pipeline.Dataset(folder)
    keras.utils.set_random_seed(0)
    model = make_model(data)
    loss = keras.losses.SparseCategoricalCrossentropy(True, reduction="mean_with_sample_weight")

    pairs = {"seq2seq": ("en", "de"), "tokens_per_batch": 700}
    train, held_out = data.load("train", word_dropout=0.1, **pairs), data.load("eval", **pairs)
    rate = keras.optimizers.schedules.CosineDecay(0.01, decay_steps=sum(1 for _ in train))
    model.compile(keras.optimizers.Adam(rate), loss)
    print(f"Loss before: {model.evaluate(held_out, verbose=0):.2f}")
    model.fit(train, verbose=0)
    print(f"Loss after: {model.evaluate(held_out, verbose=0):.2f}")
    print(f"Translation: {translate(data, model, 'A man is playing a guitar.')}")


if __name__ == "__main__":
    main(sys.argv[1])
