"""Reads a config from a file or a dict, applies overrides, and explains what is wrong with it."""

import copy
import datetime
import itertools
import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pydantic
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import MappingNode, SequenceNode

from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.runtime import paths
from transforms.ops import file_options, folder_options
from transforms.options import suggest

ConfigLike = str | os.PathLike[str] | Mapping[str, Any]

MAX_DEPTH, MAX_VALUES = 32, 1_000_000
_TOO_DEEP = f"nests deeper than the limit of {MAX_DEPTH} levels, or holds itself."


class _Constructor(SafeConstructor):
    """Leaves dates as text, since what they mean depends on the key."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def load(source: ConfigLike | None, overrides: Sequence[tuple[str, Any]] = ()) -> Config:
    """Returns a checked config, with absolute paths.

    Args:
        overrides: Dotted keys with their values. A relative path among the values starts at the
            working directory.
    """
    if source is None or isinstance(source, Mapping):
        entries = dict(source or {})
        _check_size(entries, "The config")
        settings = {
            key: value if callable(value) else _plain(value) for key, value in entries.items()
        }
    else:
        path = os.fspath(source)
        settings = _read(path)
        _make_paths_absolute(settings, posixpath.dirname(path))
    for key, value in overrides:
        _override(settings, key, value)
    _make_paths_absolute(settings, "")
    return validate(settings)


def validate(settings: Mapping[str, Any]) -> Config:
    """Returns the config, or raises a ConfigError that lists its first few faults."""
    try:
        return Config.model_validate(settings)
    except pydantic.ValidationError as error:
        problems = list(dict.fromkeys(map(_explain, error.errors())))
        raise ConfigError("\n".join(problems[:5])) from None


def parse_yaml(text: str | bytes, where: str) -> Any:
    """Returns plain data, or raises a ConfigError that starts with `where`."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        document = yaml.compose(text)
        _check_size(document, where)
        return document and yaml.constructor.construct_document(document)
    except RecursionError:
        raise ConfigError(f"{where} {_TOO_DEEP}") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise ConfigError(f"{where}{line}: {getattr(error, 'problem', None) or error}") from None


def _check_size(document: Any, where: str) -> None:
    """Counts the values of a dict or of YAML's nodes, each as often as aliases repeat it."""
    level, total = [document], 0
    for _ in range(MAX_DEPTH):
        children = (child for value in level for child in _children(value))
        level = list(itertools.islice(children, MAX_VALUES - total + 1))
        total += len(level)
        if total > MAX_VALUES:
            raise ConfigError(f"{where} has more than the limit of {MAX_VALUES:,} keys and values.")
    if level:
        raise ConfigError(f"{where} {_TOO_DEEP}")


def _children(value: Any) -> Iterable[Any]:
    if isinstance(value, Mapping | MappingNode):
        return itertools.chain.from_iterable(
            value.items() if isinstance(value, Mapping) else value.value
        )
    items = value.value if isinstance(value, SequenceNode) else value
    return items if isinstance(items, list | tuple) else ()


def _read(path: str) -> dict[str, Any]:
    try:
        if "://" in path:
            from pipeline.runtime import storage

            text = storage.read(path)
        else:
            with open(path, "rb") as file:
                text = file.read()
    except OSError as error:
        raise ConfigError(f"Cannot read the config {path}: {error.strerror or error}.") from None
    settings = parse_yaml(text, path) or {}
    if not isinstance(settings, dict):
        raise ConfigError(f"{path} must hold keys such as `input` and `features`.")
    return settings


def _plain(value: Any) -> Any:
    """Returns a copy in which dates are text, as they are in YAML."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    return value.isoformat() if isinstance(value, datetime.date) else copy.deepcopy(value)


def _make_paths_absolute(settings: dict[str, Any], folder: str) -> None:
    def anchored(files: Any) -> Any:
        if isinstance(files, Mapping):
            return {name: anchored(value) for name, value in files.items()}
        if isinstance(files, list | tuple):
            return [anchored(value) for value in files]
        return paths.absolute(str(files), folder) if isinstance(files, str | os.PathLike) else files

    joins, histories = settings.get("join"), settings.get("history")
    tables = [settings.get("input"), *(joins if isinstance(joins, list | tuple) else [joins])]
    for history in histories.values() if isinstance(histories, dict) else ():
        if isinstance(history, dict) and isinstance(history.get("from"), dict):
            tables.append(history["from"])
        elif isinstance(history, dict) and "from" in history:
            history["from"] = anchored(history["from"])
    for section in tables:
        if isinstance(section, dict):
            section |= {key: anchored(section[key]) for key in section.keys() & {"files", "images"}}
    features = settings.get("features")
    for chain in features.values() if isinstance(features, dict) else ():
        for op in chain if isinstance(chain, list) else [chain]:
            for key, value in op.items() if isinstance(op, dict) else ():
                if key in file_options() or (key in folder_options() and _is_folder(value, folder)):
                    op[key] = anchored(value)
    for key in settings.keys() & {"preprocessing_fn", "transform_from", "ids_from", "past"}:
        settings[key] = anchored(settings[key])


def _is_folder(name: Any, start: str) -> bool:
    """Whether a model's name means a local folder.

    As in `transformers`, `org/model` is a name on the hub unless there is such a folder.
    """
    is_name = isinstance(name, str) and re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name)
    return not is_name or os.path.isdir(posixpath.join(start, name))


def _override(settings: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    shorthand = {"columns": "type", "label": "column", "features": "op"}.get(key.split(".")[0])
    for parent in parents:
        child = settings.get(parent) or {}
        if isinstance(child, str) and shorthand:
            child = {shorthand: child}
        if not isinstance(child, dict):
            raise ConfigError(f"Cannot set {key}: {parent} holds no keys. Set it as a whole.")
        settings[parent] = child
        settings = child
    settings[last] = value


def _explain(error: Any) -> str:
    # Pydantic adds the branch of a union to the location, as in `tuple[str, ...]`.
    keys = [str(key) for key in error["loc"] if "[" not in str(key)]
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].split("'")[1::2]
        message = f"unknown value {error['input']!r}. {suggest(str(error['input']), choices)}"
    elif error["type"] == "model_type":
        message = "expected keys with values"
    return f"{'.'.join(keys) or 'config'}: {message}{'' if message[-1] in '.?^' else '.'}"
