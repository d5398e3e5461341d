"""The stage Write: apply the graph, encode the records, write the report, and publish."""

from collections.abc import Sequence

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from pipeline.context import Context
from pipeline.output.input_files import InputFile
from pipeline.runtime import exactly_once as once
from pipeline.write.commit import commit
from pipeline.write.profile import profile
from pipeline.write.serving import stage_serving
from pipeline.write.shards import Stretches, WriteShards


class Write(beam.PTransform):
    """Turns one `Prepared`, `Checked` and `Fitted` into an output. Returns its manifest.

    Args:
        input_files: The list of the files that were read.
    """

    def __init__(self, context: Context, input_files: Sequence[InputFile], done: Stretches) -> None:
        super().__init__()
        self._context, self._input_files, self._done = context, input_files, done

    @beam.typehints.no_annotations
    def expand(self, results: tuple[beam.PCollection, ...]) -> beam.PCollection:
        context, (prepared, checked, fitted) = self._context, results
        serving = fitted | once.Apply(stage_serving, context, AsSingleton(prepared))
        samples = fitted | once.Apply(profile, context, AsSingleton(prepared))
        shards = prepared | WriteShards(context, fitted, self._done)
        others = map(AsSingleton, (prepared, checked, fitted, serving, samples))
        return shards | once.Apply(commit, context, *others, self._input_files)
