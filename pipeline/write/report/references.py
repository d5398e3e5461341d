"""Compares the graph with the libraries that some ops must agree with."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from pipeline.plan.plan import Plan
from pipeline.write.report.sample import Samples
from transforms.analysis import analyzing
from transforms.features.stored import StoredFeatures, fitted_nodes


def differences(
    rows: Mapping[str, pa.Table],
    samples: Samples,
    features: StoredFeatures,
    plan: Plan,
    assets: str,
) -> Iterator[str]:
    """Yields a warning for each feature that differs in the raw `rows` of some split's sample."""
    for name, feature in plan.dag.features.items():
        node = feature.nodes[-1]
        if not feature.pretrained or feature.prepared:  # Only the graph's own form can differ.
            continue
        fitted = fitted_nodes([*feature.upstream, feature], features, assets)
        for split, sample in samples.items():
            inputs = analyzing.inputs_of(node, rows[split], plan.dag, fitted)
            if found := feature.pretrained.difference(
                inputs, sample.features[name], fitted[node.id]
            ):
                yield f"Feature {name!r} {found}"
                break
