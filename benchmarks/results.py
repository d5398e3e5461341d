"""What every target shares: its job, the checks of its output, and its result."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from measuring import Command, recordmill, shards_of
from ruamel.yaml import YAML

MILLION = 1_000_000


@dataclass(frozen=True)
class Result:
    name: str
    value: float
    at_least: float = 0
    at_most: float = float("inf")

    @property
    def is_met(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        bar = f"at least {self.at_least:g}" if self.at_least else f"at most {self.at_most:g}"
        return f"{'met' if self.is_met else 'MISSED':6} {self.value:6.2f} ({bar})  {self.name}"


def job_of(folder: Path, name: str, table: pd.DataFrame, **config: object) -> Command:
    table.to_csv(folder / f"{name}.csv", index=False)
    YAML().dump({"input": {"files": f"{name}.csv"}, **config}, folder / f"{name}.yaml")
    return recordmill("--config", folder / f"{name}.yaml")


def check_records(output: Path, expected: int) -> None:
    """Counts with TensorFlow's reader, which also checks each record's checksum."""
    import tensorflow as tf

    found = sum(len(batch) for batch in tf.data.TFRecordDataset(shards_of(output)).batch(10_000))
    if found != expected:
        raise SystemExit(f"{output.name} has {found:,} records, not {expected:,}.")


def splits_of(output: Path) -> dict[str, dict]:
    return json.loads((output / "manifest.json").read_text())["splits"]


def check_same_shards(one: Path, other: Path) -> None:
    if splits_of(one) != splits_of(other):
        raise SystemExit(f"The shards of {one.name} and {other.name} differ.")
