"""The stage Write: apply the graph, encode the records, write the report, and publish."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import apache_beam as beam

from pipeline.fit.result import Fitted
from pipeline.output.input_files import InputFile
from pipeline.output.publish.destination import AppendedOutput
from pipeline.output.publish.staging import StagedFile
from pipeline.plan.context import GraphContext
from pipeline.prepare.result import Prepared
from pipeline.runtime import checked
from pipeline.write.commit import commit
from pipeline.write.finish import AppendFinish, Finish, NewOutputFinish
from pipeline.write.profile import Profile
from pipeline.write.sharding import EncodeTask, tasks_of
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
        # One list of tasks makes one stage, in which saving for serving runs beside the encoding.
        tasks = (
            fitted
            | checked.Start()
            | checked.FlatMap(list_tasks, context, prepared)
            | checked.Spread()
        )
        extras = (
            tasks
            | checked.OfType(Fitted)
            | checked.Map(graph_files_and_profile, finish, context, prepared, in_background=True)
            | checked.ToList()
        )
        shards = tasks | checked.OfType(EncodeTask) | WriteShards(context, fitted, self._done)
        side_inputs = prepared, check_result, fitted, extras, self._input_files
        return shards | checked.Apply(commit, context, finish, *side_inputs)


def list_tasks(
    fitted: Fitted, context: GraphContext, prepared: Prepared
) -> Iterator[Fitted | EncodeTask]:
    """Yields the graph, for the task that saves and profiles it, and then the tasks that encode."""
    yield fitted
    yield from tasks_of(prepared, context)


def graph_files_and_profile(
    fitted: Fitted, finish: Finish, context: GraphContext, prepared: Prepared
) -> tuple[list[StagedFile], Profile]:
    """Does both at once. Saving is mostly Python, and the graph's first run is C++."""
    with ThreadPoolExecutor(1) as pool:
        profile = pool.submit(finish.profile, fitted, context, prepared)
        return finish.graph_files(fitted, context, prepared), profile.result()
