"""Calls each op's `fit`, and keeps what the ops have fitted so far."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from transforms.features.dag import Analyzer, Dag, Feature, Node, NodeId
from transforms.fitting import FitInputs, Fitting
from transforms.ops.interfaces import refuses_rows

_MAX_WARNINGS, _MAX_CHANNELS = 5, 8


@dataclass(frozen=True)
class OpFit:
    """What one op has made of train.

    Attributes:
        values: JSON data. Under `by_channel` each is a list, with an entry for each channel.
        assets: The files for the graph, by name.
        unusable: How many of train's numbers a fill takes for missing, as they are not finite.
    """

    values: dict[str, Any]
    assets: Mapping[str, Any]
    warnings: list[str]
    unusable: int = 0


Fits = Mapping[NodeId, OpFit]


def fit_analyzer(
    analyzer: Analyzer, states: Sequence[Any], dag: Dag, inputs: FitInputs, fits: Fits
) -> dict[NodeId, OpFit]:
    """Fits the nodes of an analyzer on its state over all of train, given for each channel."""
    found: dict[NodeId, OpFit] = {}
    for node in analyzer.fits:
        leader = dag.sharing(node)[0]
        found[node.id] = found.get(leader.id) or _fit(node, states, dag, inputs, fits)
    return found


def fit_unsummarised(dag: Dag, inputs: FitInputs, fits: Fits) -> dict[NodeId, OpFit]:
    """Fits each further node that needs no summary, and whose input is fitted."""
    found = dict(fits)
    for node in dag.nodes:
        previous = dag.previous(node)
        is_ready = not previous or previous.id in found or previous.is_fill
        if is_ready and node.op.summary is None and node.id not in found:
            states = [None] * (node.channels or 1)
            leader = dag.sharing(node)[0]
            found[node.id] = found.get(leader.id) or _fit(node, states, dag, inputs, found)
    return {key: fit for key, fit in found.items() if key not in fits}


def _fit(node: Node, states: Sequence[Any], dag: Dag, inputs: FitInputs, fits: Fits) -> OpFit:
    feature, previous = dag.feature_of(node), dag.previous(node)
    earlier = fits[previous.id].values if previous and previous.id in fits else {}
    asset_name = _asset_name(node, feature)
    label = _of_label(node.label, inputs, fits) if node.label and node.label.gives == "ids" else {}
    is_last = node.id not in dag.read_by_ops
    channels = [
        Fitting(feature.name, state, inputs, earlier, asset_name, label, is_last)
        for state in states
    ]
    values = [node.op.fit(fitting) for fitting in channels]
    unusable = sum(fitting.unusable for fitting in channels)
    if not node.channels:
        warnings = [f"Feature {feature.name!r} {text}" for text in channels[0].warnings]
        return OpFit(values[0], channels[0].assets, warnings, unusable)
    joint: dict[str, Any] = {key: [one[key] for one in values] for key in values[0]}
    if "size" in joint:
        joint["size"] = max(joint["size"])
    return OpFit(joint, {}, _channel_warnings(channels), unusable)


def _of_label(label: Feature, inputs: FitInputs, fits: Fits) -> dict[str, Any]:
    values = fits[label.nodes[-1].id].values
    are_found_in_rows = "classes" in values and not refuses_rows(label.ops[-1])
    return values | {"size": inputs.train_classes[label.name]} if are_found_in_rows else values


def _channel_warnings(channels: Sequence[Fitting]) -> list[str]:
    warnings = []
    texts = list(dict.fromkeys(text for one in channels for text in one.warnings))
    for text in texts[:_MAX_WARNINGS]:
        found = [str(index) for index, one in enumerate(channels) if text in one.warnings]
        listed = ", ".join(found[:_MAX_CHANNELS]) + (", ..." if len(found) > _MAX_CHANNELS else "")
        warnings.append(f"Feature {channels[0].name!r} (channel {listed}) {text}")
    return warnings


def _asset_name(node: Node, feature: Feature) -> str:
    """The last fitted op's file has the feature's name, by which tf.Transform finds it."""
    is_last = not any(one.op.summary for one in feature.nodes[node.id[1] + 1 :])
    name = feature.name if is_last else f"{feature.name}/{node.id[1]}"
    if re.fullmatch(r"[A-Za-z0-9_-]{1,100}", name):
        return name
    return "vocabulary." + hashlib.sha256(name.encode()).hexdigest()[:16]
