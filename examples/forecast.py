"""From Kaggle's archive of Walmart's sales to a forecast of the four weeks after its last row.

Usage: forecast.py ARCHIVE.zip WORK_FOLDER
"""

import shutil
import sys
from pathlib import Path

import keras
import numpy as np

import pipeline

HORIZON = 4


def make_model(data: pipeline.Dataset) -> keras.Model:
    """Returns a model that corrects the last week's sales, for each week of the horizon."""
    features = data.manifest["features"]
    names = "Weekly_Sales_past", "is_filled", "IsHoliday", "IsHoliday_future", "day_of_year_future"
    inputs = {
        name: keras.Input(features[name]["shape"], dtype=features[name]["dtype"], name=name)
        for name in [*names, "Dept"]
    }
    weeks = inputs["day_of_year_future"] // 7 + 53 * inputs["Dept"][:, None]
    seasons = keras.layers.Embedding(53 * data.vocabulary_size("Dept"), 4)(weeks)
    numbers = [keras.ops.cast(inputs[name], "float32") for name in names[:-1]]
    parts = keras.layers.Concatenate()([*numbers, keras.layers.Flatten()(seasons)])
    changes = keras.layers.Dense(HORIZON)(keras.layers.Dense(64, "relu")(parts))
    return keras.Model(inputs, inputs["Weekly_Sales_past"][:, -1:] + changes)


def main(archive: Path, work: Path) -> None:
    shutil.copy(archive, work / "sales.zip")
    config = shutil.copy(Path(__file__).with_name("walmart.yaml"), work)
    data = pipeline.build(config, output=work / "data")

    keras.utils.set_random_seed(0)
    model = make_model(data)
    model.compile(keras.optimizers.Adam(0.005), "mae")
    model.fit(data.load("train", 512), validation_data=data.load("eval", 4096), epochs=4, verbose=2)
    test = data.numpy("test", 4096)
    naive = np.concatenate([abs(sales - x["Weekly_Sales_past"][:, -1:]) for x, sales in test])
    error = model.evaluate(data.load("test", 4096), verbose=0)
    print(f"Scaled error in test: {error:.3f}. Repeating the last week: {naive.mean():.3f}")

    # The rows of test.csv have dates and holidays, and no sales. They are the horizon.
    data.export(model, work / "served/1")
    coming, past = work / "sales.zip/test.csv.zip", work / "sales.zip/train.csv.zip"
    forecast = data.predict(work / "served/1", coming, past=past)
    np.savez(work / "forecast.npz", **forecast)
    for row in range(3):
        store, department, date = (forecast[name][row] for name in ("Store", "Dept", "Date"))
        dollars = forecast["prediction"][row].round().tolist()
        print(f"Store {store}, department {department}, the weeks after {date}: {dollars}")


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
