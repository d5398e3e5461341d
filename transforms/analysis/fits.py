"""Calls each op's `fit`, and keeps what the ops have fitted so far."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from transforms.features.dag import Analyzer, Dag, Feature, Node, NodeId
from transforms.fitting import FitInputs, Fitting
from transforms.ops.interfaces import refuses_rows

_MAX_FINDINGS, _MAX_CHANNELS = 5, 8


@dataclass(frozen=True)
class OpFit:
    """The result of fitting one op on train.

    Attributes:
        values: JSON data. Under `by_channel`, each value is a list with an entry for each channel.
        assets: The files for the graph, by name.
        findings: The code and the message of each thing that the op has noticed.
        unusable: How many of train's numbers a fill treats as missing, as they are not finite.
    """

    values: dict[str, Any]
    assets: Mapping[str, Any]
    findings: list[tuple[str, str]]
    unusable: int = 0


Fits = Mapping[NodeId, OpFit]


def fit_analyzer(
    analyzer: Analyzer, states: Sequence[Any], dag: Dag, inputs: FitInputs, fits: Fits
) -> dict[NodeId, OpFit]:
    """Fits an analyzer's nodes. `states` has the summary of all of train for each channel."""
    new_fits: dict[NodeId, OpFit] = {}
    for node in analyzer.fits:
        leader = dag.sharing(node)[0]
        new_fits[node.id] = new_fits.get(leader.id) or _fit(node, states, dag, inputs, fits)
    return new_fits


def fit_unsummarised(dag: Dag, inputs: FitInputs, fits: Fits) -> dict[NodeId, OpFit]:
    """Fits each unfitted node that needs no summary and whose input is fitted.

    Only the new fits are returned.
    """
    all_fits = dict(fits)
    for node in dag.nodes:
        previous = dag.previous(node)
        is_ready = not previous or previous.id in all_fits or previous.is_fill
        if is_ready and node.op.summary is None and node.id not in all_fits:
            states = [None] * (node.channels or 1)
            leader = dag.sharing(node)[0]
            all_fits[node.id] = all_fits.get(leader.id) or _fit(node, states, dag, inputs, all_fits)
    return {key: fit for key, fit in all_fits.items() if key not in fits}


def _fit(node: Node, states: Sequence[Any], dag: Dag, inputs: FitInputs, fits: Fits) -> OpFit:
    feature, previous = dag.feature_of(node), dag.previous(node)
    earlier = fits[previous.id].values if previous and previous.id in fits else {}
    asset_name = _asset_name(node, feature)
    label = (
        _label_values(node.label, inputs, fits) if node.label and node.label.gives == "ids" else {}
    )
    is_last = node.id not in dag.read_by_ops
    kept = next(filter(None, (inputs.kept.get(member.id) for member in dag.sharing(node))), None)
    channels = [
        Fitting(feature.name, state, inputs, earlier, asset_name, label, is_last, kept)
        for state in states
    ]
    values = [node.op.fit(fitting) for fitting in channels]
    unusable = sum(fitting.unusable for fitting in channels)
    if not node.channels:
        subject = f"Feature {feature.name!r}"
        findings = [(code, f"{subject} {text}") for code, text in channels[0].findings]
        return OpFit(values[0], channels[0].assets, findings, unusable)
    joint: dict[str, Any] = {key: [channel[key] for channel in values] for key in values[0]}
    if "size" in joint:
        joint["size"] = max(joint["size"])
    return OpFit(joint, {}, _channel_findings(channels), unusable)


def _label_values(label: Feature, inputs: FitInputs, fits: Fits) -> dict[str, Any]:
    values = fits[label.nodes[-1].id].values
    are_found_in_rows = "classes" in values and not refuses_rows(label.ops[-1])
    return values | {"size": inputs.train_classes[label.name]} if are_found_in_rows else values


def _channel_findings(channels: Sequence[Fitting]) -> list[tuple[str, str]]:
    findings = []
    kinds = list(dict.fromkeys(finding for fitting in channels for finding in fitting.findings))
    for code, text in kinds[:_MAX_FINDINGS]:
        indices = [
            str(index) for index, fitting in enumerate(channels) if (code, text) in fitting.findings
        ]
        listed = ", ".join(indices[:_MAX_CHANNELS])
        listed += ", ..." if len(indices) > _MAX_CHANNELS else ""
        findings.append((code, f"Feature {channels[0].name!r} (channel {listed}) {text}"))
    return findings


def _asset_name(node: Node, feature: Feature) -> str:
    """Returns the file name for a node's asset.

    The last fitted op's file has the feature's name, by which tf.Transform finds the file.
    """
    is_last = not any(later.op.summary for later in feature.nodes[node.id[1] + 1 :])
    name = feature.name if is_last else f"{feature.name}/{node.id[1]}"
    if re.fullmatch(r"[A-Za-z0-9_-]{1,100}", name):
        return name
    return "vocabulary." + hashlib.sha256(name.encode()).hexdigest()[:16]
