"""A small Keras model for a table with a label of two classes."""

import keras

import pipeline


def make_model(data: pipeline.Dataset, label: str) -> keras.Model:
    inputs, parts = {}, []
    for name, feature in data.manifest["features"].items():
        if name == label:
            continue
        inputs[name] = part = keras.Input(feature["shape"], dtype=feature["dtype"], name=name)
        if "size" in feature:
            part = keras.layers.Embedding(data.vocabulary_size(name), 4)(part)
        parts.append(keras.layers.Flatten()(part))
    hidden = keras.layers.Dense(64, "relu")(keras.layers.Concatenate()(parts))
    return keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(keras.layers.Dropout(0.2)(hidden)))
