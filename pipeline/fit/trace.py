"""Makes the tf.Transform graph: by tracing the fitted features, or as a copy of an earlier one."""

import functools
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.checks.stage import CheckResult
from pipeline.checks.survey import outside_fitted_domain
from pipeline.errors import ConfigError
from pipeline.fit.result import Fitted, stage_graph
from pipeline.fit.state import FitState
from pipeline.fit.user_function import AnalyzedFunction
from pipeline.messages.findings import Finding
from pipeline.output import layout
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.context import GraphContext
from pipeline.runtime import progress, storage
from transforms.columns.raw_column import RawColumn
from transforms.features.stored import described
from transforms.graph import schemas, tracing
from transforms.graph.evaluation import preprocess
from transforms.graph.loading import SavedGraph, required_modules


def trace(
    state: FitState, context: GraphContext, function: AnalyzedFunction | None = None
) -> Fitted:
    """Traces the DAG with its fitted values as constants, and stages the result.

    Args:
        function: The user's analyzed `preprocessing_fn`, whose graph is included in the result.
    """
    progress.advance("Saving the graph", 0, 1)
    plan, folder = context.plan.with_precision(state.precision), Path(tempfile.mkdtemp())
    dag = plan.dag
    of_ops = [
        Finding(code, message, columns=(node.id[0],))
        for node in dag.nodes
        for code, message in state.fits[node.id].findings
    ]
    of_ops += [_on_new_ids(state, plan.config.ids_from)] if plan.config.ids_from else []
    findings = plan.config.checks.passed([*outside_fitted_domain(plan, state.fits), *of_ops])
    assets = folder / layout.GRAPH / "assets"
    assets.mkdir(parents=True)
    fitted = state.values_of(dag.nodes, assets)
    declared = functools.partial(
        preprocess, features=dag.in_order, fitted=fitted, withheld=plan.label_columns
    )
    if function:
        _trace_beside(function, context.plan.inputs, declared, plan.inputs, folder)
    else:
        tracing.trace(declared, plan.inputs, folder)
    known = {
        name: entry
        for feature in dag.features.values()
        for name, entry in described(feature, fitted).items()
    }
    linked = {**state.files, **(function.modules if function else {})}
    staged = stage_graph(folder, context, state.precision, known, linked)
    nodes = [node for feature in dag.supervised for node in feature.all_nodes]
    out_of_fold = {node.id: fitted[node.id].values for node in nodes}
    return replace(staged, findings=findings, out_of_fold=out_of_fold)


def _on_new_ids(state: FitState, earlier: str) -> Finding:
    new_ids = {
        node[0]: state.fits[node].values["size"] - kept.values["size"]
        for node, kept in state.inputs.kept.items()
        if "size" in state.fits[node].values
    }
    grown = {name: count for name, count in new_ids.items() if count}
    counts = ", ".join(f"{count:,} in {name!r}" for name, count in grown.items()) or "none"
    message = f"{len(new_ids):,} features keep their ids of {earlier}. New ids: {counts}."
    return Finding("new_ids", message, counts=grown)


def _trace_beside(
    function: AnalyzedFunction,
    function_inputs: Sequence[RawColumn],
    declared: tracing.PreprocessingFn,
    inputs: Sequence[RawColumn],
    folder: Path,
) -> None:
    """Saves one graph with both the declared features and the user's function.

    The function's vocabularies and schema annotations are copied along.
    """
    copy = function.local_copy()
    graph, assets = copy / layout.GRAPH, folder / layout.GRAPH / "assets"
    try:
        for file in sorted(graph.glob("assets/*")):
            if (assets / file.name).exists():
                raise ConfigError(
                    f"preprocessing_fn: its vocabulary {file.name!r} has the name of a feature's."
                    " Give it another `vocab_filename`."
                )
            shutil.copy(file, assets)
        included = SavedGraph(str(graph), required_modules(graph))
        tracing.trace(declared, inputs, folder, (included, function_inputs))
        schemas.copy_annotations(copy, folder)
    finally:
        shutil.rmtree(copy)


def reuse(check_result: CheckResult, context: GraphContext, base: BaseOutput) -> Fitted:
    """Stages a copy of an earlier output's graph."""
    folder = tempfile.mkdtemp()
    for name in layout.GRAPH_FOLDERS:
        storage.copy_tree(storage.join(base.folder, name), storage.join(folder, name))
    staged = stage_graph(Path(folder), context, check_result.precision, base.manifest.features, {})
    return replace(staged, baseline=base.manifest.baseline)
