"""From the raw file of taxi trips to a served Keras model, which takes the file's own columns.

Usage: taxi_train.py TRIPS.csv WORK_FOLDER
"""

import shutil
import sys
from pathlib import Path

import keras
from table_model import make_model

import pipeline


def main(trips: Path, work: Path) -> None:
    shutil.copy(trips, work / "data.csv")
    config = shutil.copy(Path(__file__).with_name("taxi.yaml"), work)
    data = pipeline.build(config, output=work / "data")

    keras.utils.set_random_seed(0)
    model = make_model(data, "big_tip")
    model.compile("adam", "binary_crossentropy", metrics=[keras.metrics.AUC()])
    model.fit(data.load("train", 128), validation_data=data.load("eval", 512), epochs=5, verbose=2)
    print(f"Test AUC: {model.evaluate(data.load('test', 512), verbose=0)[1]:.4f}")

    data.export(model, work / "served/1")
    model.save(work / "model.keras")


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
