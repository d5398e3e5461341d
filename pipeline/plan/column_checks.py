"""Checks that the columns which a config names exist, and suit what it does with them."""

from collections.abc import Mapping

from pipeline.config.model import Config
from pipeline.config.uses import Role
from pipeline.errors import ConfigError
from pipeline.plan import keys
from transforms.columns.raw_column import RawColumn


def check_types(config: Config) -> None:
    """Raises a ConfigError unless every column has its type."""
    for name, column in config.columns.items():
        if column.type is None:
            raise ConfigError(
                f"columns.{name}: there is no sample to infer from, so give a `type`."
            )


def check_uses(config: Config, columns: Mapping[str, RawColumn]) -> None:
    """Raises a ConfigError if a filter, a split, a target or a shape cannot use its column.

    Features, joins, histories and SQL check their own columns when they are bound.
    """
    needs_one_value = Role.FILTERED | Role.SPLIT_COLUMN | Role.PLACING
    checked_here = needs_one_value | Role.DEDUPE | Role.SPLIT_KEY | Role.IGNORED | Role.CONTEXT
    for use in config.uses():
        is_column_target = use.role & Role.TARGET and use.column not in (config.features or ())
        if use.role & checked_here or is_column_target:
            column = keys.named(use.key, use.column, columns)
            if use.role & needs_one_value and (column.shape or column.type.is_file):
                raise ConfigError(
                    f"{use.column!r} holds lists or images, which cannot filter, split or group."
                )
