"""The stage Fit: summarise train, fit the ops phase by phase, and trace the graph."""

import apache_beam as beam

from pipeline.context import Context
from pipeline.fit.analyze import Analyze, begin
from pipeline.fit.result import Fitted
from pipeline.fit.reuse import reuse
from pipeline.fit.trace import trace
from pipeline.fit.user_function import AnalyzeFunction, stage_function
from pipeline.output.publishing import checkpoints
from pipeline.runtime import exactly_once as once
from transforms.preparing import Tokenizers

CHECKPOINT = "fit"


class Fit(beam.PTransform):
    """Turns one `Prepared` into one `Fitted`."""

    def __init__(self, context: Context, tokenizers: Tokenizers) -> None:
        super().__init__()
        self._context, self._tokenizers = context, tokenizers

    def expand(self, prepared: beam.PCollection) -> beam.PCollection:
        return self._fitted(prepared) | once.Apply(checkpoint, self._context)

    def _fitted(self, prepared: beam.PCollection) -> beam.PCollection:
        context = self._context
        if context.plan.config.transform_from:
            return prepared | once.Apply(reuse, context)
        analyzed = []
        if context.function:
            function = prepared | AnalyzeFunction(context, context.function)
            if not context.plan.dag.features:
                return function | once.Apply(stage_function, context)
            analyzed = [beam.pvalue.AsSingleton(function)]
        state = prepared | once.Apply(begin, context, self._tokenizers)
        for phase in range(context.plan.dag.phases):
            state = prepared | f"Phase {phase}" >> Analyze(context, phase, state)
        return state | once.Apply(trace, context, *analyzed)


def checkpoint(fitted: Fitted, context: Context) -> Fitted:
    """Keeps the result for the next run, should this one be killed."""
    checkpoints.save(fitted, context.fingerprints.fit, CHECKPOINT, context.staging)
    return fitted
