"""A daily fraud job: score the new day, refit on all days, and train on from yesterday's model.

Usage: fraud.py WORK_FOLDER
"""

import shutil
import sys
from pathlib import Path

import keras
from make_payments import write_day

import pipeline

FIRST_DAYS, MORE_DAYS = 45, 2


def make_model(data: pipeline.Dataset) -> keras.Model:
    names = "amount", "usual_amount", "terminal_fraud", "terminals"
    numbers = {name: keras.Input((), name=name) for name in names}
    card = keras.Input((), dtype="int64", name="card")
    embedded = keras.layers.Embedding(data.vocabulary_size("card"), 1, name="cards")(card)
    parts = keras.layers.Concatenate()([keras.ops.stack(list(numbers.values()), axis=1), embedded])
    hidden = keras.layers.Dense(32, "relu")(parts)
    return keras.Model({**numbers, "card": card}, keras.layers.Dense(1, "sigmoid")(hidden))


def warm_start(model: keras.Model, earlier: keras.Model) -> None:
    """Copies all weights. An embedding's new rows come last, and keep their random start."""
    for variable, trained in zip(model.weights, earlier.get_weights(), strict=True):
        weights = variable.numpy()
        weights[: len(trained)] = trained
        variable.assign(weights)


def train(data: pipeline.Dataset, earlier: keras.Model | None) -> keras.Model:
    model = make_model(data)
    if earlier:
        warm_start(model, earlier)
    precision = keras.metrics.AUC(curve="PR")
    model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy", weighted_metrics=[precision])
    model.fit(data.load("train", 128), epochs=1 if earlier else 4, verbose=0)
    print(f"Average precision in eval: {model.evaluate(data.load('eval', 4096), verbose=0)[1]:.3f}")
    return model


def main(work: Path) -> None:
    config = shutil.copy(Path(__file__).with_name("fraud.yaml"), work)
    keras.utils.set_random_seed(0)
    for day in range(FIRST_DAYS):
        write_day(work, day)
    data = pipeline.build(config, work / f"data-{FIRST_DAYS - 1}")
    model = train(data, None)
    for day in range(FIRST_DAYS, FIRST_DAYS + MORE_DAYS):
        today = write_day(work, day)
        gate = {"fail_on": ["drift", "mostly_empty"]}
        scores = data.predict(model, today, past=work / "days/*.csv", carry="id", checks=gate)
        riskiest = scores["id"][scores["probabilities"][:, 1].argsort()[::-1][:20]]
        print(f"Day {day}, payments to review: {riskiest.tolist()}")

        data = pipeline.build(config, work / f"data-{day}", ids_from=data.path)
        model = train(data, model)
    data.export(model, work / "served/1")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    main(Path(sys.argv[1]))
