"""From Adult's raw files to a served Keras model.

Usage: adult_train.py FOLDER_WITH_ADULT WORK_FOLDER
"""

import shutil
import sys
from pathlib import Path

import keras
from table_model import make_model

import pipeline


def main(adult: Path, work: Path) -> None:
    for file in adult / "adult.data", adult / "adult.test", Path(__file__).with_name("adult.yaml"):
        shutil.copy(file, work)
    data = pipeline.build(work / "adult.yaml", output=work / "data")

    keras.utils.set_random_seed(0)
    model = make_model(data, "income")
    model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
    model.fit(data.load("train", 128), validation_data=data.load("eval", 512), epochs=3, verbose=2)
    print(f"Test accuracy: {model.evaluate(data.load('test', 512), verbose=0)[1]:.4f}")

    data.export(model, work / "served/1")
    model.save(work / "model.keras")


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
