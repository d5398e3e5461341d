"""Builds from pandas frames as a user would, and reads the records back with protobuf alone."""

import re
import tempfile
from pathlib import Path

import pandas as pd
import pytest

import pipeline
from pipeline.config import loading
from tests.harness import Output
from transforms.lazy import tf


def saved(folder, rows, name="rows.csv"):
    """Writes a frame, or a dict of columns, into a new folder. Returns the file's path."""
    path = Path(tempfile.mkdtemp(dir=folder)) / name
    pd.DataFrame(rows).to_csv(path, index=False)
    return str(path)


def built(folder, rows=None, *, splits=None, **config):
    """Runs the real job on one table, or on a table for each of some splits."""
    files = saved(folder, rows) if splits is None else {}
    files = files or {split: saved(folder, own) for split, own in splits.items()}
    config["input"] = {"files": files, **config.get("input", {})}
    return Output(Path(pipeline.build(config, tempfile.mkdtemp(dir=folder)).path))


def all_train(folder, rows, **config):
    """Returns the records of a table whose column `i` counts its rows, in that order."""
    config["features"] = {"i": "keep", **config.get("features", {})}
    rows = pd.DataFrame(rows)
    output = built(folder, splits={"train": rows.assign(i=range(len(rows)))}, **config)
    return records(output).sort_values("i", ignore_index=True), output


def records(output):
    """Returns all records, with a column for their split."""
    features, rows = output.manifest["features"], []
    for split in (name for name, count in output.counts.items() if count):
        for record in output.records(split):
            row = {"split": split}
            for name, feature in tf.train.Example.FromString(record).features.feature.items():
                values = list(getattr(feature, feature.WhichOneof("kind") or "int64_list").value)
                row[name] = values if features[name]["shape"] else values[0]
            rows.append(row)
    return pd.DataFrame(rows)


def config_of(output):
    return loading.parse_yaml((output.path / "config.yaml").read_text(), "config.yaml")


class Stop:
    """What a run that has stopped says.

    Attributes:
        choices: The settings that it offers, without the last, which is `allowance`.
    """

    def __init__(self, function, *args, **config):
        with pytest.raises(pipeline.DataError) as raised:
            function(*args, **config)
        self.message = str(raised.value)
        self.codes = re.findall(r"^\[(\w+)\]", self.message, re.MULTILINE)
        pasted = re.findall(r": `(.+)`$", self.message, re.MULTILINE)
        settings = [loading.parse_yaml(line, "choice") for line in pasted]
        self.choices = [setting for setting in settings if "checks" not in setting]
        self.allowance = next((setting for setting in settings if "checks" in setting), {})


def pasted(config, choice):
    """Returns a config with a choice's keys added to its sections."""
    merged = dict(config)
    for section, value in choice.items():
        is_section = isinstance(value, dict) and isinstance(config.get(section), dict)
        merged[section] = config[section] | value if is_section else value
    return merged
