"""Writes a config as YAML that people can edit: a line for each column and feature."""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import SingleQuotedScalarString

from pipeline.config.join import Join
from pipeline.config.model import INFER, Config
from pipeline.config.tables import Table
from pipeline.messages import advice
from transforms.columns.spelling import Column

Comments = Mapping[tuple[str, str], str]
"""Remarks by section and key."""

_BOOLS_OF_YAML_1_1 = ("yes", "no", "on", "off")
"""These words are quoted, since PyYAML would read them as true and false."""


def settings_of(config: Config) -> dict[str, Any]:
    """Returns the config as plain data, in its shortest form."""
    settings = config.model_dump(mode="json", exclude_defaults=True)
    of_histories = (history.get("from", {}) for history in settings.get("history", {}).values())
    for table in settings, *settings.get("join", ()), *of_histories:
        for name, column in table.get("columns", {}).items():
            table["columns"][name] = column["type"] if list(column) == ["type"] else column
    for name, chain in settings.get("features", {}).items():
        settings["features"][name] = chain[0] if len(chain) == 1 else chain or INFER
    if isinstance(config.label, tuple):
        settings["label"] = list(map(_shortest_label, settings["label"]))
    elif config.label:
        settings["label"] = _shortest_label(settings["label"])
    return settings


def table_setting(config: Config, table: Table, changed: Table) -> str:
    """Returns the whole section of a side table, with that table changed, as a setting to paste."""
    section = "join" if isinstance(table, Join) else "history"
    return advice.setting(section, settings_of(config.with_table(table, changed))[section])


def side_column_setting(config: Config, table: Table, name: str, column: Column) -> str:
    """Returns the setting that gives a column of a side table a spelling."""
    return table_setting(config, table, table.changed(columns=table.columns | {name: column}))


def render(config: Config, comments: Comments | None = None) -> str:
    """Returns the text of `config.yaml`."""
    document = CommentedMap()
    for section, value in settings_of(config).items():
        if section == "join":
            document[section] = [
                {key: _inline(item) for key, item in join.items()} for join in value
            ]
            continue
        if not isinstance(value, dict):
            document[section] = _inline(value)
            continue
        document[section] = CommentedMap((key, _inline(item)) for key, item in value.items())
        for key in value:
            if comment := (comments or {}).get((section, key)):
                document[section].yaml_add_eol_comment(repr(comment)[1:-1], key, column=0)
    yaml, text = YAML(), io.StringIO()
    yaml.width = 2**20
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.dump(document, text)
    return text.getvalue()


def _shortest_label(label: dict[str, Any]) -> Any:
    return label["column"] if list(label) == ["column"] else label


def _inline(value: Any) -> Any:
    inline: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        inline = CommentedMap((_inline(key), _inline(item)) for key, item in value.items())
    elif isinstance(value, list):
        inline = CommentedSeq(map(_inline, value))
    else:
        is_old_bool = isinstance(value, str) and value.lower() in _BOOLS_OF_YAML_1_1
        return SingleQuotedScalarString(value) if is_old_bool else value
    inline.fa.set_flow_style()
    return inline
