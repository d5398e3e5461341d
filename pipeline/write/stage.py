"""The stage Write: apply the graph, encode the records, write the report, and publish."""

from collections.abc import Sequence

import apache_beam as beam

from pipeline.output.input_files import InputFile
from pipeline.output.publish.destination import AppendedOutput
from pipeline.plan.context import GraphContext
from pipeline.runtime import checked
from pipeline.write.commit import commit
from pipeline.write.finish import AppendFinish, Finish, NewOutputFinish
from pipeline.write.shards import ShardParts, WriteShards


class Write(beam.PTransform):
    """Turns one `Prepared`, `CheckResult` and `Fitted` into an output. Returns its manifest.

    Args:
        input_files: The list of the files that were read.
    """

    def __init__(
        self, context: GraphContext, input_files: Sequence[InputFile], done: ShardParts
    ) -> None:
        super().__init__()
        self._context, self._input_files, self._done = context, input_files, done

    @beam.typehints.no_annotations
    def expand(self, results: tuple[beam.PCollection, ...]) -> beam.PCollection:
        context, (prepared, check_result, fitted) = self._context, results
        is_append = isinstance(context.destination, AppendedOutput)
        finish: Finish = AppendFinish() if is_append else NewOutputFinish()
        graph_files = fitted | checked.Apply(finish.graph_files, context, prepared)
        profile = fitted | checked.Apply(finish.profile, context, prepared)
        shards = prepared | WriteShards(context, fitted, self._done)
        side_inputs = prepared, check_result, fitted, graph_files, profile, self._input_files
        return shards | checked.Apply(commit, context, finish, *side_inputs)
