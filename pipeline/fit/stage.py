"""The stage Fit: summarise train, fit the ops phase by phase, and trace the graph."""

import apache_beam as beam

from pipeline.checks.stage import Checked
from pipeline.context import Context
from pipeline.fit.analyze import Analyze, begin
from pipeline.fit.result import Fitted
from pipeline.fit.reuse import reuse
from pipeline.fit.trace import trace
from pipeline.fit.user_function import AnalyzeFunction, stage_function
from pipeline.output.publishing import checkpoints
from pipeline.prepare.result import Prepared
from pipeline.runtime import exactly_once as once
from transforms.preparing import Tokenizers

CHECKPOINT = "fit"


class Fit(beam.PTransform):
    """Turns one `Prepared` and one `Checked` into one `Fitted`."""

    def __init__(self, context: Context, tokenizers: Tokenizers) -> None:
        super().__init__()
        self._context, self._tokenizers = context, tokenizers

    @beam.typehints.no_annotations
    def expand(self, results: tuple[beam.PCollection, beam.PCollection]) -> beam.PCollection:
        prepared, checked = results
        passed = prepared | once.Apply(after_checks, beam.pvalue.AsSingleton(checked))
        return self._fitted(passed, checked) | once.Apply(checkpoint, self._context)

    def _fitted(self, prepared: beam.PCollection, checked: beam.PCollection) -> beam.PCollection:
        context = self._context
        if context.plan.config.transform_from:
            return checked | once.Apply(reuse, context)
        analyzed = []
        if context.function:
            function = prepared | AnalyzeFunction(context, context.function)
            if not (
                context.plan.dag.features
                or context.plan.config.expression_columns
                or context.plan.lookup_keys
            ):
                return function | once.Apply(
                    stage_function, context, beam.pvalue.AsSingleton(checked)
                )
            analyzed = [beam.pvalue.AsSingleton(function)]
        state = prepared | once.Apply(
            begin, context, beam.pvalue.AsSingleton(checked), self._tokenizers
        )
        for phase in range(context.plan.dag.phases):
            state = prepared | f"Phase {phase}" >> Analyze(context, phase, state)
        return state | once.Apply(trace, context, *analyzed)


def after_checks(prepared: Prepared, _: Checked) -> Prepared:
    """Holds back all fitting until the checks have passed."""
    return prepared


def checkpoint(fitted: Fitted, context: Context) -> Fitted:
    """Keeps the result for the next run, should this one be killed."""
    checkpoints.save(fitted, context.fingerprints.fit, CHECKPOINT, context.staging)
    return fitted
