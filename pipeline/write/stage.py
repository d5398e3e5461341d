"""The stage Write: apply the graph, encode the records, write the report, and publish."""

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from pipeline.context import Context
from pipeline.runtime import exactly_once as once
from pipeline.write.commit import commit
from pipeline.write.profile import profile
from pipeline.write.serving import stage_serving
from pipeline.write.shards import WriteShards


class Write(beam.PTransform):
    """Turns one `Prepared` and one `Fitted` into an output. Returns what its manifest holds."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    @beam.typehints.no_annotations
    def expand(self, results: tuple[beam.PCollection, beam.PCollection]) -> beam.PCollection:
        context, (prepared, fitted) = self._context, results
        serving = fitted | once.Apply(stage_serving, context, AsSingleton(prepared))
        samples = fitted | once.Apply(profile, context, AsSingleton(prepared))
        shards = prepared | WriteShards(context, fitted)
        others = map(AsSingleton, (prepared, fitted, serving, samples))
        return shards | once.Apply(commit, context, *others)
