"""How fast `load` reads the click benchmark's shards, and how long `transform` takes for a row."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import make_clicks
import pandas as pd
import tensorflow as tf
from measuring import HERE, measure, recordmill

import pipeline

BATCH, REPEATS = 1024, 5


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main(folder: Path) -> None:
    make_clicks.main(1_000_000, source := str(folder / "clicks.csv"))
    measure(recordmill("--config", HERE / "clicks.yaml", "--input", source), folder / "out")
    data = pipeline.Dataset(folder / "out")
    features = data.manifest["features"].items()
    spec = {name: tf.io.FixedLenFeature([], tf.as_dtype(one["dtype"])) for name, one in features}
    loaders = {
        "load": data.load("train", BATCH),
        "make_batched_features_dataset": tf.data.experimental.make_batched_features_dataset(
            f"{folder}/out/train/*", BATCH, spec, label_key="label", num_epochs=1
        ),
    }
    runs = [
        {name: seconds(lambda one=one: sum(1 for _ in one)) for name, one in loaders.items()}
        for _ in range(REPEATS)
    ]
    records = data.manifest["splits"]["train"]["records"]
    for name in loaders:
        rate = records / statistics.median(run[name] for run in runs)
        print(f"{name:30} {rate:9,.0f} records a second")
    rows = pd.read_csv(source, nrows=1, dtype=str).drop(columns="label").to_dict("records")
    latency = statistics.median(seconds(lambda: data.transform(rows)) for _ in range(200))
    print(f"{'transform, one row':30} {latency * 1000:9.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
