"""From ratings and films to a served Keras model. A request holds a film's id and a history.

Usage: recommender_train.py WORK_FOLDER
"""

import shutil
import sys
from pathlib import Path

import keras
import make_ratings

import pipeline


def make_model(data: pipeline.Dataset) -> keras.Model:
    """Scores a film by how near it is to the mean of those that the person has liked."""
    inputs = {
        "film": keras.Input((), dtype="int64", name="film"),
        "liked_films": keras.Input((None,), dtype="int64", name="liked_films"),
        "genres": keras.Input((data.vocabulary_size("genres"),), name="genres"),
        "year": keras.Input((), name="year"),
        "usual_stars": keras.Input((), name="usual_stars"),
    }
    embed = keras.layers.Embedding(data.vocabulary_size("film"), 16)
    is_film = keras.ops.cast(inputs["liked_films"] > 0, "float32")[..., None]
    total = keras.ops.sum(embed(inputs["liked_films"]) * is_film, axis=1)
    taste = total / keras.ops.maximum(keras.ops.sum(is_film, axis=1), 1)
    film = embed(inputs["film"]) + keras.layers.Dense(16)(inputs["genres"])
    numbers = keras.ops.stack([inputs["year"], inputs["usual_stars"]], axis=1)
    hidden = keras.layers.Dense(32, "relu")(keras.layers.Concatenate()([taste * film, numbers]))
    return keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(hidden))


def main(work: Path) -> None:
    make_ratings.main(work)
    config = shutil.copy(Path(__file__).with_name("recommender.yaml"), work)
    data = pipeline.build(config, output=work / "data")

    keras.utils.set_random_seed(0)
    model = make_model(data)
    model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy", metrics=[keras.metrics.AUC()])

    def load(split: str) -> object:
        batches = data.load(split, 256, pad=True)
        return batches.map(lambda features, label: ({n: features[n] for n in model.input}, label))

    model.fit(load("train"), validation_data=load("eval"), epochs=4, verbose=2)
    print(f"Test AUC: {model.evaluate(load('test'), verbose=0)[1]:.4f}")
    data.export(model, work / "served/1")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    main(Path(sys.argv[1]))
