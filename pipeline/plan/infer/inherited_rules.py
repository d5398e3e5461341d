"""Inherits the rules that decide which rows of new data are kept: `filters` and `dedupe`."""

from collections.abc import Callable, Iterable, Set
from typing import Any

from pipeline.config.expressions import columns_in
from pipeline.config.filters import Filter, Where
from pipeline.config.model import Config
from pipeline.errors import ConfigError
from transforms.options import resolve_name

Lineage = Callable[[Iterable[str]], set[str]]
"""Returns some columns of the base output, and all that they are derived from."""


def of(
    given: Config, earlier: Config, lineage: Lineage, unknown: Set[str], unlabelled: Set[str]
) -> dict[str, Any]:
    """Returns the earlier `filters` and `dedupe`, each unless the new config gives its own.

    Args:
        unknown: The earlier columns that the new data cannot give.
        unlabelled: The columns of the labels and the weight, if some rows may lack them. A filter
            that reads such a column does not apply to those rows.
    """

    def check_has(columns: Iterable[str], key: str, off: str) -> None:
        for name in sorted(lineage(columns) & (unknown - unlabelled) - earlier.derive.keys()):
            raise ConfigError(
                f"`{key}` of {given.transform_from} needs the column {name!r}. Add it, or give a"
                f" `{key}` of your own, such as {off}."
            )

    rules: dict[str, Any] = {}
    if "dedupe" not in given.model_fields_set:
        check_has(earlier.dedupe if isinstance(earlier.dedupe, tuple) else (), "dedupe", "false")
        rules["dedupe"] = earlier.dedupe
    if "filters" not in given.model_fields_set:
        filters = []
        for rule in earlier.filters:
            columns = _columns_of(rule, earlier)
            check_has(columns, "filters", "[]")
            labels = sorted(lineage(columns) & unlabelled - earlier.derive.keys())
            if unknown.isdisjoint(columns):
                filters.append(_passing_unlabelled(rule, labels, lineage) if labels else rule)
        rules["filters"] = tuple(filter(None, filters))
    return rules


def _columns_of(rule: Filter | Where, config: Config) -> list[str]:
    if isinstance(rule, Filter):
        return rule.columns
    known = [*config.columns, *config.added_columns]
    return [resolve_name(name, known) or name for name in columns_in(rule.where)]


def _passing_unlabelled(
    rule: Filter | Where, labels: list[str], lineage: Lineage
) -> Filter | Where | None:
    """Returns a filter that a row without the labels passes, or None if no condition is left."""
    if isinstance(rule, Where):
        quoted = (name.replace('"', '""') for name in labels)
        return Where(
            where=" OR ".join([f"({rule.where})", *(f'"{name}" IS NULL' for name in quoted)])
        )
    changes: dict[str, Any] = {"max_ratio": None, "to": None}
    if not lineage([rule.column]).isdisjoint(labels):
        changes |= {"required": False, "min_length": None}
    lenient = rule.changed(**changes)
    return lenient if lenient.operands or lenient.required or lenient.measures_text else None
