"""What the config's use of each column demands of the guess at its type."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pipeline.config.model import Config
from pipeline.config.uses import Role
from transforms.columns import TYPES
from transforms.ops.interfaces import reads_prose


@dataclass(frozen=True)
class Demands:
    """The uses of one column, as far as they bear on how it is read.

    Attributes:
        takes: The types that its ops, its length filters and its `classes` allow, if it has any.
        is_stored: Whether its values can reach the output, and not only a hash.
        is_declared: Whether its features, if it has any, are the config's own choice.
        is_literal: Whether the config, or the user's code, may refer to its text.
        is_matched: Whether rows are matched by it, with a side table's or with earlier rows.
        is_key: Whether it is matched, or decides a row's split or record.
        is_ordered: Whether the order of its values matters.
        is_prose: Whether an op stores its text as it is, or as tokens.
    """

    takes: frozenset[str] | None = None
    is_stored: bool = True
    is_declared: bool = False
    is_literal: bool = False
    is_matched: bool = False
    is_key: bool = False
    is_ordered: bool = False
    is_prose: bool = False
    is_label: bool = False

    @property
    def is_computed_with(self) -> bool:
        """Whether an op reads it that does not take every type."""
        return self.takes not in (None, frozenset(TYPES))

    @property
    def may_be_reread(self) -> bool:
        """Whether no part of the config depends on its values being those that the file spells."""
        return not (self.is_literal or self.is_key or self.is_prose)


def demands_of(config: Config, names: Collection[str]) -> dict[str, Demands]:
    """Returns the demands on some columns."""
    takes, used = _allowed_types(config), set(config.columns_for(Role.USED))
    declared, literal = _declared_columns(config, names), _literal_columns(config, names)
    matched = set(config.columns_for(Role.KEY))
    keys = {*matched, *config.columns_for(Role.SPLIT_KEY | Role.SPLIT_COLUMN | Role.RECORD_KEY)}
    keys |= {name for join in config.join for name in join.pairs}
    keys |= {name for entry in config.history.values() if entry.table for name in entry.time}
    ordered = set(config.columns_for(Role.BOUNDED | Role.RECORD_ORDER | Role.TIME))
    prose, labels = _prose_columns(config), set(config.targets.labels)
    return {
        name: Demands(
            takes=takes.get(name),
            is_stored=name in used or config.needs_all_columns,
            is_declared=name in declared,
            is_literal=name in literal,
            is_matched=name in matched,
            is_key=name in keys,
            is_ordered=name in ordered,
            is_prose=name in prose,
            is_label=name in labels,
        )
        for name in names
    }


def _allowed_types(config: Config) -> Mapping[str, frozenset[str]]:
    allowed: dict[str, frozenset[str]] = {}
    chains, only_text = config.declared_features, frozenset(["string"])
    for feature, sources in config.feature_sources.items():
        takes = frozenset(chains[feature][0].takes)
        for name in sources:
            allowed[name] = allowed.get(name, takes) & takes
    allowed |= dict.fromkeys(config.columns_for(Role.MEASURED), only_text)
    for label in config.labels:
        if label.classes and not all(re.fullmatch(r"-?\d+", name) for name in label.classes):
            allowed[label.column] = only_text
    return allowed


def _declared_columns(config: Config, names: Collection[str]) -> set[str]:
    if config.features:
        return config.excluded_from_inference if config.infers_features else set(names)
    return set(config.targets.names)


def _literal_columns(config: Config, names: Collection[str]) -> set[str]:
    if config.preprocessing_fn:
        return set(names)
    classes = {label.column for label in config.labels if label.classes}
    return {*classes, *config.columns_for(Role.LISTED | Role.EXPRESSION)}


def _prose_columns(config: Config) -> set[str]:
    first_ops = {feature: chain[0] for feature, chain in config.declared_features.items()}
    return {
        name
        for feature, sources in config.feature_sources.items()
        if reads_prose(first_ops[feature]) or first_ops[feature].output_type("string") == "string"
        for name in sources
    }
