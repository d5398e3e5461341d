"""Reads what the config's classes say of themselves and of their keys."""

import inspect
import re

from transforms.ops import OPS
from transforms.ops.base import Op
from transforms.options import Options

_ATTRIBUTE = re.compile(r"^    (\w+): (.*(?:\n        .*)*)", re.MULTILINE)


def summary_of(options: type[Options]) -> str:
    """Returns the first line of a docstring."""
    return (options.__doc__ or "").partition("\n")[0]


def described_keys(options: type[Options]) -> dict[str, str]:
    """Returns the meaning of each key, which the class or one of its bases must give."""
    docstrings = [inspect.cleandoc(one.__doc__ or "") for one in reversed(options.__mro__)]
    meanings = {
        name: " ".join(text.split())
        for docstring in docstrings
        for name, text in _ATTRIBUTE.findall(docstring.partition("Attributes:\n")[2])
    }
    if undescribed := set(options.config_keys()) - meanings.keys():
        raise ValueError(f"The docstring of {options.__name__} lacks {sorted(undescribed)}.")
    return {name: meanings[name] for name in options.config_keys()}


def op_classes() -> dict[str, tuple[str, type[Op]]]:
    """Returns the name and the class of each op by a title. One name may have two classes."""
    found = {}
    for name, op in OPS.items():
        found[f"`{name}`"] = name, op
        first_keys = {variant: key for key, variant in reversed(list(op.variants.items()))}
        for variant, key in first_keys.items():
            found[f"`{name}` with `{key}`"] = name, variant
    return found
