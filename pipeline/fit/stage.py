"""The stage Fit: summarise train, fit the ops phase by phase, and trace the graph."""

import apache_beam as beam

from pipeline.checks.stage import CheckResult
from pipeline.fit.analyze import Analyze, begin
from pipeline.fit.result import Fitted
from pipeline.fit.trace import reuse, trace
from pipeline.fit.user_function import AnalyzeFunction, check_function, stage_function
from pipeline.output.checkpoints.store import FIT
from pipeline.plan.context import GraphContext
from pipeline.plan.graph_sources import ReusedGraph, UserGraph
from pipeline.prepare.result import Prepared
from pipeline.runtime import checked
from transforms.features.preparing import Tokenizers


class Fit(beam.PTransform):
    """Turns one `Prepared` and one `CheckResult` into one `Fitted`."""

    def __init__(self, context: GraphContext, tokenizers: Tokenizers) -> None:
        super().__init__()
        self._context, self._tokenizers = context, tokenizers

    @beam.typehints.no_annotations
    def expand(self, results: tuple[beam.PCollection, beam.PCollection]) -> beam.PCollection:
        (prepared, check_result), context = results, self._context
        prepared |= checked.Apply(after_checks, check_result)
        match context.graph_source:
            case ReusedGraph(base):
                fitted = check_result | checked.Apply(reuse, context, base)
            case UserGraph(function=function):
                analyzed = prepared | AnalyzeFunction(context, function)
                if context.plan.declares_nothing:
                    fitted = analyzed | checked.Apply(stage_function, context, check_result)
                else:
                    state = (prepared, check_result) | FitOps(context, self._tokenizers)
                    fitted = state | checked.Apply(trace, context, analyzed)
            case _:
                state = (prepared, check_result) | FitOps(context, self._tokenizers)
                fitted = state | checked.Apply(trace, context)
        if context.plan.config.preprocessing_fn:
            fitted |= checked.Apply(check_function, context, check_result)
        return fitted | checked.Apply(checkpoint, context)


class FitOps(Fit):
    """Turns one `Prepared` and one `CheckResult` into the `FitState` of all declared ops."""

    @beam.typehints.no_annotations
    def expand(self, results: tuple[beam.PCollection, beam.PCollection]) -> beam.PCollection:
        (prepared, check_result), context = results, self._context
        state = prepared | checked.Apply(begin, context, check_result, self._tokenizers)
        for phase in range(context.plan.dag.phases):
            state = prepared | f"Phase {phase}" >> Analyze(context, phase, state)
        return state


def after_checks(prepared: Prepared, _: CheckResult) -> Prepared:
    """Holds back all fitting until the checks have passed."""
    return prepared


def checkpoint(fitted: Fitted, context: GraphContext) -> Fitted:
    """Saves the result, so that the next run can resume if this run is killed."""
    context.checkpoints.save(FIT, fitted)
    return fitted
