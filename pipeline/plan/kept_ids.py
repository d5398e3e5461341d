"""Matches a job's features with those of the output under `ids_from`."""

import functools
from collections.abc import Iterator
from typing import Any

from pipeline.messages.findings import Finding
from pipeline.output import layout
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.plan import Plan
from pipeline.runtime import storage
from transforms.features.dag import Feature, NodeId
from transforms.features.stored import StoredFeature, StoredOp, fitted_nodes
from transforms.fitting import KeptIds

_FREE_OPTIONS = {"column", "fill", "flag_missing", "top_k", "min_count", "vocabulary", "classes"}
_FREE_OPTIONS |= {"max_length", "pad", "start", "end", "revision", "in_graph", "model"}
"""The options that may change while the ids stay."""


def has_ids(entry: StoredFeature) -> bool:
    """Whether a feature's values are ids, or have a place for each id."""
    return "size" in entry.fitted or "idf" in entry.fitted


def of(plan: Plan, earlier: BaseOutput) -> dict[NodeId, KeptIds]:
    """Returns the earlier fit of each op of the features that have ids, and their earlier ops."""
    entries, read = earlier.manifest.features, functools.partial(_asset, earlier.folder)
    same = [feature for feature in _with_earlier_ids(plan, earlier) if _is_same(feature, earlier)]
    fitted = fitted_nodes(same, entries, assets="")
    return {node: KeptIds(values.values, read) for node, values in fitted.items()}


def lost(plan: Plan, earlier: BaseOutput) -> Iterator[Finding]:
    """Yields a stop for each feature whose ids could not stay."""

    def stop(name: str, cause: str) -> Finding:
        message = f"Feature {name!r} {cause}, so it cannot keep its ids of {earlier.folder}."
        return Finding("changed_ids", message, columns=(name,))

    entries, by_shared_name = earlier.manifest.features, dict[str, object]()
    for feature in _with_earlier_ids(plan, earlier):
        fitted = entries[feature.name].fitted
        listed = [getattr(op, "classes", None) for op in feature.ops]
        classes = tuple(filter(None, fitted.get("classes", ())))
        if not _is_same(feature, earlier):
            yield stop(feature.name, "has other ops or options now")
        elif any(given and given[: len(classes)] != classes for given in listed):
            yield stop(feature.name, f"has `classes` that do not start with {list(classes)[:20]}")
        for name in filter(None, (node.shared_name for node in feature.nodes)):
            if by_shared_name.setdefault(name, fitted.get("asset")) != fitted.get("asset"):
                yield stop(feature.name, "now shares a vocabulary with a feature of other ids")
    declared = tuple(
        str(entry.fitted["asset"])
        for entry in entries.values()
        if entry.ops and "asset" in entry.fitted
    )
    prefix = f"{layout.GRAPH}/assets/"
    assets = [
        path.removeprefix(prefix) for path in earlier.manifest.files if path.startswith(prefix)
    ]
    if earlier.config.preprocessing_fn and plan.config.preprocessing_fn:
        for asset in (asset for asset in assets if not asset.startswith(declared)):
            yield stop(asset, "is a vocabulary of a `preprocessing_fn`")


def _with_earlier_ids(plan: Plan, earlier: BaseOutput) -> list[Feature]:
    names = {name for name, entry in earlier.manifest.features.items() if has_ids(entry)}
    return [feature for name, feature in plan.dag.features.items() if name in names]


def _is_same(feature: Feature, earlier: BaseOutput) -> bool:
    def deciding(stored: StoredOp) -> dict[str, Any]:
        return {key: value for key, value in stored.options.items() if key not in _FREE_OPTIONS}

    earlier_ops = earlier.manifest.features[feature.name].parsed_ops
    chains = [[deciding(StoredOp.of(op)) for op in ops] for ops in (feature.ops, earlier_ops)]
    return chains[0] == chains[1]


def _asset(output: str, name: str) -> bytes:
    return storage.read(storage.join(output, layout.GRAPH, "assets", name))
