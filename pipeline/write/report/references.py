"""Compares the graph's token ids with those of a pretrained tokenizer's own library."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from pipeline.messages import advice
from pipeline.messages.findings import Finding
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
) -> Iterator[Finding]:
    """Yields a stop for each feature on which the graph and the library disagree, in any `rows`."""
    for name, feature in plan.dag.features.items():
        node = feature.nodes[-1]
        # A prepared feature is tokenized before the graph, so it cannot differ.
        if not feature.pretrained or feature.prepared:
            continue
        fitted = fitted_nodes([*feature.upstream, feature], features, assets)
        for split, sample in samples.items():
            inputs = analyzing.inputs_of(node, rows[split], plan.dag, fitted)
            if difference := feature.pretrained.difference(
                inputs, sample.features[name], fitted[node.id]
            ):
                [op] = plan.config.declared_features[name]
                before_graph = op.model_dump(mode="json", exclude_defaults=True) | {
                    "in_graph": False
                }
                choices = {
                    "To store the library's ids": advice.setting("features", {name: before_graph})
                }
                yield Finding(
                    "tokenizer_differs", f"Feature {name!r} {difference}", choices, (name,)
                )
                break
