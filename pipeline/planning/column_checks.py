"""Checks that the columns which a config names exist, and suit what it does with them."""

from collections.abc import Mapping

from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.planning import keys
from transforms.column_types.raw_column import RawColumn


def check_types(config: Config) -> None:
    """Raises a ConfigError unless every column has its type."""
    for name, column in config.columns.items():
        if column.type is None:
            raise ConfigError(
                f"columns.{name}: there is no sample to infer from, so give a `type`."
            )


def check_uses(config: Config, columns: Mapping[str, RawColumn]) -> None:
    """Raises a ConfigError if a filter, a split, a target or a shape cannot use its column."""
    shape = config.shape
    uses = {
        "filters": [name for rule in config.column_filters for name in rule.columns],
        "dedupe": config.dedupe if isinstance(config.dedupe, tuple) else (),
        "split.key": config.split.key or (),
        "split.ignore": config.split.ignore or (),
        "split.column": [config.split.column] if config.split.column else (),
        "label": [name for name in config.targets.labels if name not in (config.features or ())],
        "weight": [config.weight] if config.weight else (),
        config.shape_key or "": [*shape.placing_columns, *shape.context_columns],
    }
    for key, names in uses.items():
        for name in names:
            keys.named(key, name, columns)
    for name in [*uses["filters"], *uses["split.column"], *shape.placing_columns]:
        if columns[name].shape or columns[name].type.is_file:
            raise ConfigError(
                f"{name!r} holds lists or images, which cannot filter, split or group."
            )
