"""Saves declared features, once they are fitted, as a tf.Transform graph."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipeline import progress, storage
from pipeline.output import layout
from pipeline.stages import graph
from pipeline.stages.census import Census
from pipeline.stages.context import Context
from pipeline.stages.fit import Fit, fit
from transforms import tracing
from transforms.features import Feature, leaders
from transforms.fitting import Fitted, Fitting
from transforms.graph import preprocess


def trace(census: Census, context: Context, summarised: Iterable[Fit]) -> graph.Graph:
    progress.advance("Saving the graph", 0, 1)
    plan, folder = context.plan, Path(tempfile.mkdtemp())
    fits = _all_fits(summarised, census, context)
    (assets := folder / layout.GRAPH / "assets").mkdir(parents=True)
    for one in fits.values():
        for name, parcel in one.assets.items():
            (assets / name).write_bytes(parcel.read())
    fitted = {name: Fitted(name, one.values, str(assets)) for name, one in fits.items()}
    label = plan.label.column.name if plan.label else None
    tracing.trace(lambda raw: preprocess(raw, plan.features, fitted, label), plan.inputs, folder)
    details = {one.name: _details(one, fits[one.name]) for one in plan.features}
    for feature in plan.features:
        columns = details[feature.name]["columns"]
        details |= {name: {"columns": columns} for name in feature.extra_names}
    warnings = dict.fromkeys(text for one in plan.features for text in fits[one.name].warnings)
    return graph.stage(folder, context, details, list(warnings))


def _all_fits(summarised: Iterable[Fit], census: Census, context: Context) -> dict[str, Fit]:
    """Adds the features that share a vocabulary, need no summary, or have no values in train."""
    fits, classes = {one.name: one for one in summarised}, census.class_order(context.plan.train)
    features = context.plan.features
    for feature, leader in zip(features, leaders(features), strict=True):
        if features[leader] is not feature:
            fits[feature.name] = fits[features[leader].name]
        elif feature.name not in fits:
            model = getattr(feature.ops[0], "model", None)
            fitting = Fitting(
                feature.name, classes=classes, given=storage.read(model) if model else b""
            )
            fits[feature.name] = fit(feature, [fitting], context.spool)
    return fits


def _details(feature: Feature, fitted: Fit) -> dict[str, Any]:
    kinds = {column.type for column in feature.columns} & {"float64", "image"}
    return {
        **({"raw_type": kinds.pop()} if kinds else {}),
        "ops": [op.op for op in feature.ops],
        "columns": [column.name for column in feature.columns],
        "fitted": fitted.values,
        **({"size": fitted.values["size"]} if feature.gives_ids else {}),
    }
