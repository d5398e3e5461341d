"""Settings as messages quote them: one line of YAML, ready to be pasted into a config."""

import io
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML

from transforms.columns.spelling import Column

_MAX_LISTED = 5


def setting(section: str, value: Any) -> str:
    """Returns text such as `label: {column: y, classes: [1, 2]}`, in backticks."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = True, 2**20
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump({section: value}, text)
    return f"`{text.getvalue().strip()[1:-1]}`"


def for_column(name: str, **keys: Any) -> str:
    """Returns text such as `columns: {price: {type: float}}`."""
    return setting("columns", {name: keys})


def for_spelling(name: str, column: Column) -> str:
    """Returns the setting that gives a column all of a spelling."""
    return for_column(name, **column.model_dump(mode="json", exclude_defaults=True))


def for_classes(label: str, classes: Sequence[int]) -> str:
    """Returns the setting that numbers a label's classes from 0."""
    return setting("label", {"column": label, "classes": list(classes)})


def listed(names: Sequence[str]) -> str:
    """Returns the first few names in quotes, and how many more there are."""
    more = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(map(repr, names[:_MAX_LISTED])) + more
