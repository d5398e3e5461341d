"""Every way to split rows that a config can name."""

from typing import Any

from pipeline.config.splits import at_random, by_column, by_hash, by_last, by_time, stratified
from pipeline.config.splits.base import Split
from transforms.options import suggest

METHODS: dict[str, type[Split]] = {
    "hash": by_hash.HashSplit,
    "random": at_random.RandomSplit,
    "stratified": stratified.StratifiedSplit,
    "time": by_time.TimeSplit,
    "last": by_last.LastSplit,
    "column": by_column.ColumnSplit,
}


def parse_split(settings: Any) -> Any:
    """Returns the method that the config's `split` describes."""
    if not isinstance(settings, dict):
        return settings
    name = str(settings.get("method", "hash"))
    if name not in METHODS:
        raise ValueError(f"unknown method {name!r}. {suggest(name, METHODS)}")
    return METHODS[name].model_validate(settings)
