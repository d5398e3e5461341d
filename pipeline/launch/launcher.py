"""Makes a job from a config, and runs it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import apache_beam as beam

from pipeline import errors
from pipeline.checks.stage import LaunchNotes, before_job
from pipeline.config.model import Config
from pipeline.fit.result import release_graph
from pipeline.input import layouts, readers, sources
from pipeline.input.readers.base import Reader
from pipeline.launch import resume
from pipeline.launch.job import BuildDataset, ReadInput
from pipeline.launch.job_context import context_of
from pipeline.output import freshness, input_files, only_copy
from pipeline.output.manifest import Manifest
from pipeline.output.publish import swap, workspace
from pipeline.output.publish.destination import AppendedOutput, Destination, NewOutput
from pipeline.plan import appending, fingerprints, infer
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.context import GraphContext
from pipeline.plan.graph_sources import graph_source_of
from pipeline.plan.infer.verify.schema_check import SchemaChange, SchemaCheck
from pipeline.plan.infer.verify.unexpected_cells import Evidence
from pipeline.plan.plan import Plan
from pipeline.runtime import paths
from pipeline.runtime.exchange import Sizes
from pipeline.runtime.failures import plain_errors
from pipeline.runtime.runners import Runner

_LOG = logging.getLogger("recordmill")
_MAX_ATTEMPTS = 4


@dataclass(frozen=True)
class Launch:
    """A job that is ready to run.

    Attributes:
        finished: The manifest, if the output is up to date already.
        schema_check: Checks what was inferred against all rows, unless the sample held them all.
        runs: The names of this job's runs. Each schema change starts another run.
    """

    runner: Runner
    context: GraphContext
    resolved: infer.Resolved
    notes: LaunchNotes
    finished: Manifest | None
    schema_check: SchemaCheck | None
    runs: list[str]
    sizes: Sizes

    @classmethod
    def of(
        cls,
        config: Config,
        output: str,
        runner: Runner,
        *,
        overwrite: bool,
        append: bool = False,
        cache: str | None = None,
        sizes: Sizes = Sizes(),
        files: Sequence[sources.Source] = (),
        evidence: tuple[Evidence, ...] = (),
        first_fingerprint: str | None = None,
    ) -> "Launch":
        """Infers what the config leaves out, and checks all that can be checked before the job.

        Args:
            files: The input, if it has been listed already.
            evidence: What earlier attempts at the same job found beyond the sample.
            first_fingerprint: The fingerprint of the first attempt, if this is a later one.
        """
        output, cache = paths.folder_at(output), cache and paths.folder_at(cache)
        check_paths(config, output, runner)
        _check_reuse(runner, cache, append=append, overwrite=overwrite)
        with plain_errors():
            workspace.recover(output, spare_checkpoints=True)
            current_manifest = swap.current(output)
            run = workspace.new_run(held=not runner.is_service)
            if append and current_manifest:
                resolved = appending.resolve(config, BaseOutput(output))
            else:
                listing = (
                    layouts.Listing(config, files) if files else layouts.listed(config, output)
                )
                config, files = (
                    listing.config,
                    _with_checksums(listing, output, current_manifest, download=append),
                )
                if overwrite:
                    only_copy.refuse_overwrite(output, current_manifest, files)
                resolved = infer.resolve(config, files, output, evidence, checks_all=bool(cache))
                resolved.findings += listing.findings
                seen = input_files.of_output(output, current_manifest)
                resolved.side_sources = [
                    sources.with_checksums(table, seen, download=append)
                    for table in resolved.side_sources
                ]
            with resolved.stops_first():
                plan = Plan.of(resolved.config)
            runner.check(plan.dag.files)
            graph_source = graph_source_of(plan, resolved.base)
            destination: Destination
            if append and current_manifest:
                destination = AppendedOutput.of(output, run, current_manifest)
            else:
                destination = NewOutput(
                    output,
                    run,
                    overwrite=overwrite,
                    fingerprint=fingerprints.of_request(plan, resolved, graph_source),
                    first_fingerprint=first_fingerprint,
                    starts_appends=append,
                )
            context = context_of(
                plan, resolved, graph_source, destination, runner, sizes, cache=cache
            )
            resolved.findings += runner.findings()
            if resolved.sources:
                notes, finished = before_job(context, resolved), freshness.up_to_date(destination)
            else:  # An append has found no new file.
                findings = plan.config.checks.passed(resolved.findings)
                notes, finished = LaunchNotes(resolved.inferred, findings), current_manifest
            if finished:
                workspace.sweep_all(output, context.scratch.folder)
            else:
                swap.check_replaceable(destination)
        if append:
            appending.check_appendable(plan, output)
        expected = resolved.expected
        schema_check = (
            SchemaCheck(config, plan.config, files, evidence, expected) if expected else None
        )
        return cls(runner, context, resolved, notes, finished, schema_check, [run], sizes)

    @property
    def reader(self) -> Reader:
        """The reader of the job's columns. It may also look for columns that the sample lacks."""
        plan, expected = self.context.plan, self.resolved.expected
        finds_more = bool(expected and expected.known is not None)
        return readers.reader_for(
            plan.config.input, plan.spellings, finds_more=finds_more, boxes=plan.config.boxes
        )

    @property
    def job(self) -> beam.PTransform:
        """The whole job, from the list of files to the manifest."""
        return self._job(resume.Restored())

    def run(self, explain: resume.Explain = _LOG.warning) -> Manifest:
        """Runs the job to its end, and returns the manifest.

        If an equal run finished first, the manifest is that run's.

        Args:
            explain: Called with a sentence when earlier work is reused, or a local job starts
                again.
        """
        for note in () if self.finished else self.runner.notes():
            explain(note)
        attempt, outcome = self, self._attempt(explain)
        while isinstance(outcome, SchemaChange):
            explain(f"{outcome.explanation} Starting again.")
            attempt = attempt.widened(outcome)
            self.runs.extend(attempt.runs)
            outcome = attempt._attempt(explain)
        return outcome

    def submit(self, explain: resume.Explain = _LOG.warning) -> str | None:
        """Hands the job to a service. Returns its id, or None if it only made a template."""
        with plain_errors():
            for note in self.runner.notes():
                explain(note)
            if self.runner.makes_classic_template:
                job = self.job
            elif self.finished:  # A Flex Template's launcher must hand over a job even so.
                job = "Up to date" >> beam.Create([None])
            else:
                job = self._job(self._restored(explain))
            with self.runner.started(job) as result:
                return result.job_id() if result.has_job else None

    def wrote(self, manifest: Manifest) -> bool:
        """Whether one of this job's runs wrote the manifest."""
        return manifest.run.startswith(tuple(self.runs))

    def verdict_on(self, name: str) -> str:
        """Returns the message that says why an output was left unchanged."""
        if not self.context.destination.number:
            return f"{name} is up to date."
        verdict = f"{name} has all these files already, so there is nothing to append."
        return " ".join([*(finding.message for finding in self.notes.findings), verdict])

    def _job(self, restored: resume.Restored) -> beam.PTransform:
        context, resolved = self.context, self.resolved
        build = BuildDataset(context, resolved, self.notes, self.schema_check, restored)
        if restored.rows:
            return "Recordmill" >> build
        return "Recordmill" >> (ReadInput(context, resolved, self.reader) | build)

    def _restored(self, explain: resume.Explain) -> resume.Restored:
        context = self.context
        if cache := context.checkpoints.cache:
            cache.open()
        restored = resume.restore(context, self.schema_check, explain)
        # Dead runs are kept while a schema change is possible, since a restart might resume one.
        if restored.rows or not self.schema_check:
            workspace.sweep_all(context.destination.output, context.scratch.folder)
        return restored

    def _attempt(self, explain: resume.Explain) -> Manifest | SchemaChange:
        if self.finished:
            return self.finished
        destination, scratch = self.context.destination, self.context.scratch.folder
        with plain_errors(), workspace.claimed(destination, scratch) as claim:
            try:
                with self.runner.started(self._job(self._restored(explain))) as result:
                    state = self.runner.wait(result, on_left_running=claim.leave)
            except Exception:
                may_retry = (
                    self.schema_check and len(self.schema_check.evidence) + 1 < _MAX_ATTEMPTS
                )
                if self.runner.is_local and may_retry:
                    if change := SchemaChange.left_in(self.context.scratch):
                        return change
                raise
            finally:
                release_graph()
            manifest = swap.current(destination.output)
            workspace.sweep_all(destination.output, scratch)
        if not manifest or not (self.wrote(manifest) or destination.would_keep(manifest)):
            raise errors.DataError(f"The job ended as {state} without writing its output.")
        return manifest

    def widened(self, change: SchemaChange) -> "Launch":
        """Returns the same job, inferred again with the evidence of a schema change."""
        destination, schema_check = self.context.destination, self.schema_check
        assert schema_check and isinstance(destination, NewOutput)
        cache = self.context.checkpoints.cache
        return Launch.of(
            schema_check.given,
            destination.output,
            self.runner,
            overwrite=destination.overwrite,
            append=destination.starts_appends,
            cache=cache.folder if cache else None,
            sizes=self.sizes,
            files=schema_check.files,
            evidence=(*schema_check.evidence, change.evidence),
            first_fingerprint=destination.first_fingerprint or destination.fingerprint,
        )


def check_paths(config: Config, output: str, runner: Runner) -> None:
    """Refuses flags and paths with which the runner could not do the job."""
    tables = [config.input, *config.side_tables]
    patterns = [pattern for table in tables for *_, pattern in table.patterns]
    earlier_output = config.transform_from or config.ids_from or ""
    runner.check([paths.absolute(output), earlier_output, *patterns, *(config.past or ())])


def _check_reuse(runner: Runner, cache: str | None, *, append: bool, overwrite: bool) -> None:
    runner.check([cache or ""])
    if append and overwrite:
        raise errors.ConfigError("Give `--append` or `--overwrite`, not both.")
    if (append or cache) and runner.makes_classic_template:
        raise errors.ConfigError(
            "A classic template has no launcher to look at the output or the cache when it runs, so"
            " it takes neither `--append` nor `--cache`. Use a Flex Template."
        )


def _with_checksums(
    listing: layouts.Listing, output: str, current_manifest: Manifest | None, *, download: bool
) -> Sequence[sources.Source]:
    """Takes the checksums of the files, if the job is to read them whole."""
    if listing.config.input.limit:
        return listing.files
    seen = input_files.of_output(output, current_manifest)
    return sources.with_checksums(listing.files, seen, download=download)
