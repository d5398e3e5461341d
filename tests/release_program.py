"""A user's program, written against the release 677f28e, which prints all that it gets as JSON.

`tests/fixtures/release-1.json` is what it printed with that release. Neither may be changed.
"""

import json
import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import numpy as np

import pipeline

FIXTURES = Path(__file__).parent / "fixtures"
CUSTOMERS = str(FIXTURES / "customers.csv")
BASE = {"input": {"files": CUSTOMERS}, "label": "churned"}
ID = {"customer_id": {"op": "keep"}}
SPEND = {"column": "monthly_spend"}

OPS = {
    **ID,
    "age": {"op": "z_score", "fill": "median", "flag_missing": True},
    "spend": [{"op": "clip", "min": 10, "max": 90, **SPEND}, {"op": "log1p"}, {"op": "robust"}],
    "support_calls": {"op": "min_max"},
    "band": {"op": "bucketize", "buckets": 4, **SPEND},
    "step": {"op": "bucketize", "boundaries": [20, 40], **SPEND},
    "city": {"op": "vocabulary", "top_k": 3, "min_count": 2, "oov_buckets": 2},
    "plan": {"op": "one_hot"},
    "hashed": {"op": "hash", "column": "city", "buckets": 50},
    "crossed": {"op": "cross", "columns": ["plan", "band"], "buckets": 50},
    "joined": {"op": "calendar", "parts": ["month", "weekday"], "cyclic": True},
    "letters": {
        "op": "tokens",
        "column": "city",
        "tokenizer": "chars",
        "lowercase": True,
        "max_length": 5,
        "pad": True,
        "end": True,
    },
    "weights": {"op": "tfidf", "column": "plan", "tokenizer": "chars", "top_k": 3},
}
CONFIGS = {
    "ops": {
        "input": {
            "files": CUSTOMERS,
            "format": "csv",
            "delimiter": ",",
            "header": True,
            "quote": '"',
            "encoding": "utf-8",
            "max_rejected": 0.1,
        },
        "columns": {
            "joined": {"type": "timestamp", "format": "%Y-%m-%d"},
            "city": {"type": "string", "missing": ["Lima"], "replace": {"Lagos": "Oslo"}},
        },
        "label": {"column": "churned", "classes": ["yes", "no"]},
        "features": OPS,
        "split": {"key": "customer_id", "seed": 3, "ratios": {"train": 0.7, "test": 0.3}},
        "output": {"num_shards": 2, "compression": "gzip"},
        "seed": 5,
    },
    "random": {
        "features": ID,
        "split": {"method": "random"},
        "filters": [{"column": "age", "min": 25, "max": 60}],
    },
    "stratified": {"features": ID, "split": {"method": "stratified"}, "dedupe": ["age", "plan"]},
    "time": {
        "features": ID,
        "split": {"method": "time", "column": "joined", "cuts": {"test": "2024-01-01"}},
    },
    "column": {
        "features": ID,
        "split": {"method": "column", "column": "plan", "train": "basic"},
        "input": {"files": CUSTOMERS, "limit": 40},
    },
    "group": {
        "features": ID,
        "group": {"by": "support_calls", "order_by": "customer_id"},
        "output": {"format": "sequence_example"},
    },
    "windows": {
        "features": ID,
        "label": "monthly_spend",
        "windows": {"order_by": "customer_id", "length": 3, "horizon": 2, "stride": 2},
    },
    "function": {"preprocessing_fn": f"{FIXTURES}/release_function.py:preprocessing_fn"},
}


def plain(values):
    if isinstance(values, dict):
        return {str(name): plain(one) for name, one in sorted(values.items())}
    if isinstance(values, tuple):
        return list(map(plain, values))
    return np.asarray(values).tolist()


def contents(folder):
    """Returns the counts, and each split's records in their order."""
    data = pipeline.Dataset(folder)
    splits = [name for name, split in data.manifest["splits"].items() if split["records"]]
    records = {name: plain(next(iter(data.numpy(name, 100, shuffle=False)))) for name in splits}
    return {"rows": data.manifest["rows"], "records": records}


def main(folder):
    found = {}
    for name, config in CONFIGS.items():
        pipeline.build(
            BASE | config,
            output=folder / name,
            beam_args=["--direct_num_workers=1"],
            overwrite=True,
        )
        found[name] = contents(folder / name)

    data = pipeline.Dataset(folder / "ops")
    features, labels = next(iter(data.load("train", batch_size=4, shuffle=False, features=["age"])))
    found["calls"] = plain(
        {
            "load": features["age"],
            "inverse": (data.inverse("churned", labels), data.inverse("age", features["age"])),
            "classes": (data.class_names, data.class_weights, data.vocabulary_size("city")),
            "transform": data.transform(
                [{"customer_id": 1, "age": 31, "city": "Oslo", "joined": "2024-05-01"}]
            ),
        }
    )

    flags = {
        "flags": ["--label_column", "churned", "--set", "split.seed=2", "--overwrite"],
        "transform_from": ["--transform_from", folder / "flags"],
    }
    for name, own in flags.items():
        command = [
            sys.executable,
            "-m",
            "pipeline.run",
            "--runner=DirectRunner",
            "--input",
            CUSTOMERS,
        ]
        subprocess.run([*command, "--output", folder / name, *own], check=True, capture_output=True)
        found[name] = contents(folder / name)

    with beam.Pipeline("FnApiRunner") as job:
        rows = job | beam.Create([{"x": x, "y": "ab"[x % 2]} for x in range(30)])
        _ = rows | pipeline.Preprocess(
            {"columns": {"x": "float", "y": "string"}, "label": "y"}, output=folder / "piped"
        )
    return found | {"piped": contents(folder / "piped")}


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]))))
