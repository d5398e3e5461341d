"""Saves the fitted features as a tf.Transform graph."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from pipeline import progress
from pipeline.stages.census import Census
from pipeline.stages.context import Context
from pipeline.stages.fit import Fit, fit
from pipeline.stages.graph import Graph
from transforms import tracing
from transforms.fitting import Fitted, Fitting
from transforms.graph import preprocess


def trace(census: Census, context: Context, summarised: Iterable[Fit]) -> Graph:
    progress.advance("Saving the graph", 0, 1)
    plan = context.plan
    fits = {one.name: one for one in summarised}
    for feature in plan.features:
        if feature.name not in fits:
            fitting = Fitting(feature.name, classes=census.class_order(plan.train))
            fits[feature.name] = fit(feature, fitting, context.spool)
    with tempfile.TemporaryDirectory() as assets, tempfile.TemporaryDirectory() as folder:
        for one in fits.values():
            for name, parcel in one.assets.items():
                Path(assets, name).write_bytes(parcel.read())
        fitted = {name: Fitted(name, one.values, Path(assets)) for name, one in fits.items()}
        sizes = {one.name: fitted[one.name]["size"] for one in plan.features if one.gives_ids}
        label = plan.label.column.name if plan.label else None
        stored = tracing.trace(
            lambda inputs: preprocess(inputs, plan.features, fitted, label),
            plan.inputs,
            sizes,
            Path(folder),
        )
        staged, files = context.staging.put_tree(folder)
    features = {name: {**spec, "fitted": {}} for name, spec in stored.items()}
    for feature in plan.features:
        features[feature.name] |= {
            "ops": [op.op for op in feature.ops],
            "columns": [column.name for column in feature.columns],
            "fitted": fits[feature.name].values,
        }
        features[feature.name] |= {"size": sizes[feature.name]} if feature.gives_ids else {}
    warnings = [warning for feature in plan.features for warning in fits[feature.name].warnings]
    progress.advance("Saving the graph", 1, 1)
    return Graph(staged, files, dict(sorted(features.items())), warnings)
