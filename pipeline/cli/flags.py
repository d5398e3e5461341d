"""The flags that make up a config."""

import argparse
from typing import Any

from pipeline.config import loading
from pipeline.config.model import Config
from pipeline.errors import ConfigError

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


_KEYS_BY_FLAG = {
    "input": "input.files",
    "label_column": "label.column",
    "transform_from": "transform_from",
    "ids_from": "ids_from",
    "past": "past",
    "carry": "carry",
}


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that make up the config of a build."""
    add_input_flags(parser)
    parser.add_argument("--label_column", metavar="NAME", help="the column to predict")
    parser.add_argument(
        "--transform_from", metavar="DIR", help="apply the graph of this output, and fit nothing"
    )
    parser.add_argument(
        "--ids_from", metavar="DIR", help="fit anew, and keep the ids and the split of this output"
    )


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that every command with a config has."""
    parser.add_argument("--config", metavar="FILE", help="a YAML config. Flags win over it")
    parser.add_argument(
        "--input", metavar="GLOB", action="append", help="files or a folder. May be repeated"
    )
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="a config key and its YAML value, as in split.seed=3. May be repeated",
    )


def add_switch(parser: argparse.ArgumentParser, name: str, description: str) -> None:
    """Adds a boolean flag that may be bare or have a value. Template parameters need a value."""

    def truth(text: str) -> bool:
        if text.lower() not in _TRUTHS:
            raise argparse.ArgumentTypeError(f"expected true or false, not {text!r}")
        return _TRUTHS[text.lower()]

    parser.add_argument(
        name, nargs="?", const=True, default=False, type=truth, metavar="BOOL", help=description
    )


def config_from(flags: argparse.Namespace, beam_flags: list[str]) -> Config:
    """Returns the config of `--config`, with the other flags applied over it."""
    if "://" in (flags.config or ""):
        from pipeline.runtime.runners import Runner

        # Beam's flags hold the object store's endpoint and credentials.
        Runner.from_flags(beam_flags, flags.own)
    overrides: list[tuple[str, Any]] = [
        (key, value) for flag, key in _KEYS_BY_FLAG.items() if (value := vars(flags).get(flag))
    ]
    for setting in flags.set:
        key, equals, value = setting.partition("=")
        if not equals or not key:
            raise ConfigError(f"`--set {setting}` must have the form key=value.")
        # A lone punctuation mark, as in `input.delimiter=|`, would be read as YAML syntax.
        is_mark = len(value) == 1 and not value.isalnum()
        overrides.append((key, value if is_mark else loading.parse_yaml(value, f"--set {key}")))
    return loading.load(flags.config, overrides)
