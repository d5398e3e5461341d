"""Makes the job that scores rows with an output's graph and a model, and runs it."""

from dataclasses import dataclass

import apache_beam as beam

from pipeline.checks.stage import before_job
from pipeline.config.model import Config
from pipeline.config.scoring import Scoring
from pipeline.errors import ConfigError, DataError
from pipeline.fit.result import release_graph
from pipeline.input import layouts, readers, sources
from pipeline.launch.job import BuildDataset, ReadInput
from pipeline.launch.job_context import context_of
from pipeline.launch.launcher import check_paths
from pipeline.output.publish import workspace
from pipeline.output.scores import Scores, ScoresFolder
from pipeline.plan import infer, lookups
from pipeline.plan.context import GraphContext
from pipeline.plan.graph_sources import graph_source_of
from pipeline.plan.plan import Plan
from pipeline.runtime import paths, storage
from pipeline.runtime.exchange import Sizes
from pipeline.runtime.failures import plain_errors
from pipeline.runtime.runners import Runner
from pipeline.score.model import Model
from pipeline.score.stage import Score


@dataclass(frozen=True)
class Prediction:
    """A scoring job that is ready to run. It is the job of a build, with another last stage."""

    runner: Runner
    context: GraphContext
    folder: ScoresFolder
    job: beam.PTransform

    @classmethod
    def of(
        cls,
        config: Config,
        model: str | None,
        output: str,
        runner: Runner,
        *,
        overwrite: bool = False,
        sizes: Sizes = Sizes(),
    ) -> "Prediction":
        """Checks all that can be checked before the job.

        Args:
            config: A config with `transform_from`.
            model: The folder of an exported model, or None for the graph alone.
        """
        if config.input.is_split or ("split" in config.model_fields_set and not config.windows):
            raise ConfigError("Rows that are scored have no splits. Give plain `input.files`.")
        output, model = paths.folder_at(output), model and paths.folder_at(model)
        check_paths(config, output, runner)
        runner.check([model or ""])
        with plain_errors():
            run = workspace.new_run(held=not runner.is_service)
            folder = ScoresFolder.at(output, run, overwrite=overwrite)
            workspace.recover(folder.output)
            listing = layouts.listed(Scoring.of(config), output)
            files = sources.with_checksums(listing.files, [], download=False)
            resolved = infer.resolve(listing.config, files, output)
            resolved.findings += listing.findings
            assert resolved.base
            if model and not config.join:
                resolved.findings += lookups.on_changes(resolved.config.join, resolved.base)
            with resolved.stops_first():
                plan = Plan.of(resolved.config)
            graph_source = graph_source_of(plan, resolved.base)
            context = context_of(plan, resolved, graph_source, folder, runner, sizes)
            resolved.findings += runner.findings()
            score = Score(context, Model.at(model, resolved.base) if model else None)
            build = BuildDataset(context, resolved, before_job(context, resolved), last_stage=score)
        read = ReadInput(
            context,
            resolved,
            readers.reader_for(plan.config.input, plan.spellings, boxes=plan.config.boxes),
        )
        return cls(runner, context, folder, "Recordmill" >> (read | build))

    def run(self) -> Scores:
        """Runs the job to its end, and returns the manifest of the scores."""
        with plain_errors():
            try:
                with (
                    workspace.claimed(self.folder, self.context.scratch.folder) as claim,
                    self.runner.started(self.job) as result,
                ):
                    state = self.runner.wait(result, on_left_running=claim.leave)
            finally:
                release_graph()
            workspace.sweep_all(self.folder.output, self.context.scratch.folder)
            storage.prune(self.folder.output)
            scores = Scores.at(self.folder.target)
        if not (scores and scores.run.startswith(self.folder.run)):
            raise DataError(f"The job ended as {state} without writing its scores.")
        return scores

    def submit(self) -> str | None:
        """Hands the job to a service. Returns its id, or None if it only made a template."""
        with plain_errors(), self.runner.started(self.job) as result:
            return result.job_id() if result.has_job else None
