"""The flags that make up a config."""

import argparse
from typing import Any

from pipeline.config import loading
from pipeline.config.model import Config
from pipeline.errors import ConfigError


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that `config_from` reads."""
    parser.add_argument("--config", metavar="FILE", help="a YAML config. Flags win over it")
    parser.add_argument(
        "--input", metavar="GLOB", action="append", help="files or a folder. May be repeated"
    )
    parser.add_argument("--label_column", metavar="NAME", help="the column to predict")
    parser.add_argument(
        "--transform_from", metavar="DIR", help="apply the graph of this output, and fit nothing"
    )
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="a config key and its YAML value, as in split.seed=3. May be repeated",
    )


def config_from(flags: argparse.Namespace) -> Config:
    """Returns the config of `--config`, with the other flags applied over it."""
    overrides: list[tuple[str, Any]] = []
    if flags.input:
        overrides.append(("input.files", flags.input))
    if flags.label_column:
        overrides.append(("label.column", flags.label_column))
    if flags.transform_from:
        overrides.append(("transform_from", flags.transform_from))
    for setting in flags.set:
        key, equals, value = setting.partition("=")
        if not equals or not key:
            raise ConfigError(f"`--set {setting}` must have the form key=value.")
        # A lone mark, as in `input.delimiter=|`, would be YAML's syntax.
        is_mark = len(value) == 1 and not value.isalnum()
        overrides.append((key, value if is_mark else loading.parse_yaml(value, f"--set {key}")))
    return loading.load(flags.config, overrides)
