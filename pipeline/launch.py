"""Makes a job of a config, and runs it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import apache_beam as beam

from pipeline import errors, paths, resume
from pipeline.checks.stage import before_job
from pipeline.config.model import Config
from pipeline.context import Context
from pipeline.fit.result import release_graph
from pipeline.fit.user_function import function_of
from pipeline.formats import readers, sources
from pipeline.formats.readers.base import Reader
from pipeline.job import BuildDataset
from pipeline.output import freshness, input_files, only_copy
from pipeline.output.manifest import Manifest
from pipeline.output.publishing import swap, workspace
from pipeline.output.publishing.cache import Cache
from pipeline.output.publishing.staging import Append, Staging
from pipeline.planning import appending, fingerprints, inference
from pipeline.planning.plan import Plan
from pipeline.planning.recheck import Contradiction, Recheck
from pipeline.planning.sizing import exchange_for
from pipeline.prepare.reading import contradictions
from pipeline.prepare.reading.read import Read
from pipeline.runtime import storage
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
        recheck: Checks what was inferred against all rows, unless the sample held them all.
        runs: The names of this job's runs. It has several if rows have contradicted its sample.
    """

    runner: Runner
    context: Context
    resolved: inference.Resolved
    finished: Manifest | None
    recheck: Recheck | None
    runs: list[str]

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
        lessons: tuple[inference.Lesson, ...] = (),
        first_fingerprint: str | None = None,
    ) -> "Launch":
        """Infers what the config leaves out, and checks all that can be checked before the job.

        Args:
            files: The input, if it has been listed already.
            lessons, first_fingerprint: Those of earlier attempts at the same job.
        """
        output, cache = paths.folder_at(output), cache and paths.folder_at(cache)
        check_paths(config, output, runner)
        _check_reuse(runner, cache, append=append, overwrite=overwrite)
        with plain_errors():
            workspace.recover(output, spare_checkpoints=True)
            present = swap.current(output)
            earlier = present if append else None
            if earlier:
                resolved = appending.resolve(config, output, earlier)
            else:
                seen = input_files.of_output(output, present)
                files = files or sources.find(config.input, output)
                if not config.input.limit:
                    files = sources.with_checksums(files, seen, download=append)
                if overwrite:
                    only_copy.refuse_overwrite(output, present, files)
                resolved = inference.resolve(config, files, output, lessons, checks_all=bool(cache))
                resolved.side_sources = [
                    sources.with_checksums(table, seen, download=append)
                    for table in resolved.side_sources
                ]
            plan = Plan.of(resolved.config)
            _check_files_of_ops(plan, runner)
            resolved.findings += runner.findings()
            findings = (
                before_job(plan, resolved, is_append=bool(earlier)) if resolved.sources else ()
            )
            function, run = function_of(plan), workspace.new_run(held=not runner.is_service)
            if earlier:
                added_to = Append(earlier.appends + 1, earlier.run, earlier.rows.written)
                staging = Staging(output, run, append=added_to)
                finished = None if resolved.sources else earlier
            else:
                fingerprint = fingerprints.of_request(plan, resolved, function)
                staging = Staging(
                    output, run, overwrite, fingerprint, first_fingerprint, starts_appends=append
                )
                finished = freshness.up_to_date(staging)
            context = Context(
                plan,
                fingerprints.of_stages(plan, resolved, function, sizes, staging.append),
                staging,
                exchange_for(resolved, runner.scratch(output, staging.folder), sizes),
                function,
                runner.workers,
                tuple(resolved.warnings),
                Cache(cache) if cache else None,
                findings,
                resolved.inferred,
            )
            if finished:
                workspace.sweep_all(output, context.scratch.folder)
            else:
                swap.check_replaceable(staging)
        if append and not earlier:
            appending.check_appendable(plan, output)
        expected = resolved.expected
        recheck = Recheck(config, files, lessons, expected) if expected else None
        return cls(runner, context, resolved, finished, recheck, [run])

    @property
    def reader(self) -> Reader:
        """The reader of the job's columns, and of any others that it must look for."""
        plan, expected = self.context.plan, self.resolved.expected
        finds_more = bool(expected and expected.known is not None)
        return readers.reader_for(plan.config.input, plan.spellings, finds_more=finds_more)

    @property
    def job(self) -> beam.PTransform:
        """The whole job, from the list of files to the manifest."""
        return self._job(resume.Done())

    def run(self, explain: resume.Explain = _LOG.warning) -> Manifest:
        """Runs the job to its end. The manifest is an equal run's if that finished first.

        Args:
            explain: Is told of work that is taken over, and why a local job starts again.
        """
        for note in () if self.finished else self.runner.notes():
            explain(note)
        attempt, outcome = self, self._attempt(explain)
        while isinstance(outcome, Contradiction):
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
        """Whether a manifest is this job's own."""
        return manifest.run.startswith(tuple(self.runs))

    def verdict_on(self, name: str) -> str:
        """Says why an output was left as it is."""
        if not self.context.staging.append:
            return f"{name} is up to date."
        verdict = f"{name} has all these files already, so there is nothing to append."
        return " ".join([*self.resolved.warnings, verdict])

    def _job(self, done: resume.Done) -> beam.PTransform:
        context, resolved = self.context, self.resolved
        build = BuildDataset(context, resolved, self.recheck, done)
        if done.rows:
            return "Recordmill" >> build
        read = Read(context, resolved.config.input, self.reader, resolved.sources)
        return "Recordmill" >> (read | build)

    def _restored(self, explain: resume.Explain) -> resume.Done:
        context = self.context
        if context.cache:
            context.cache.open()
        done = resume.restore(context, self.recheck, explain)
        # A job that may start again with a wider config could yet resume a dead run.
        if done.rows or not self.recheck:
            workspace.sweep_all(context.staging.output, context.scratch.folder)
        return done

    def _attempt(self, explain: resume.Explain) -> Manifest | Contradiction:
        if self.finished:
            return self.finished
        staging, scratch = self.context.staging, self.context.scratch.folder
        with plain_errors(), workspace.claimed(staging, scratch) as claim:
            try:
                with self.runner.started(self._job(self._restored(explain))) as result:
                    state = self.runner.wait(result, on_left_running=claim.leave)
            except Exception:
                attempts_left = self.recheck and len(self.recheck.lessons) + 1 < _MAX_ATTEMPTS
                if self.runner.is_local and attempts_left:
                    if contradiction := contradictions.found_by(self.context):
                        return contradiction
                raise
            finally:
                release_graph()
            manifest = swap.current(staging.output)
            workspace.sweep_all(staging.output, scratch)
        if not manifest or not (self.wrote(manifest) or staging.would_keep(manifest)):
            raise errors.DataError(f"The job ended as {state} without writing its output.")
        return manifest

    def widened(self, contradiction: Contradiction) -> "Launch":
        """Returns the same job, inferred again with what contradicted this one."""
        staging, recheck = self.context.staging, self.recheck
        assert recheck
        return Launch.of(
            recheck.given,
            staging.output,
            self.runner,
            overwrite=staging.overwrite,
            append=staging.starts_appends,
            cache=self.context.cache.folder if self.context.cache else None,
            sizes=self.context.sizes,
            files=recheck.files,
            lessons=(*recheck.lessons, contradiction.lesson),
            first_fingerprint=staging.first_fingerprint or staging.fingerprint,
        )


def check_paths(config: Config, output: str, runner: Runner) -> None:
    """Refuses flags, and paths, with which the runner could not do the job."""
    patterns = [pattern for table in [config.input, *config.join] for *_, pattern in table.patterns]
    runner.check([paths.absolute(output), config.transform_from or "", *patterns])


def _check_reuse(runner: Runner, cache: str | None, *, append: bool, overwrite: bool) -> None:
    runner.check([cache or ""])
    if append and overwrite:
        raise errors.ConfigError("Give `--append` or `--overwrite`, not both.")
    if (append or cache) and runner.makes_classic_template:
        raise errors.ConfigError(
            "A classic template has no launcher to look at the output or the cache when it runs, so"
            " it takes neither `--append` nor `--cache`. Use a Flex Template."
        )


def _check_files_of_ops(plan: Plan, runner: Runner) -> None:
    runner.check(plan.dag.files)
    for path in [] if plan.config.transform_from else plan.dag.files:
        if not storage.exists(path):
            raise errors.ConfigError(f"features: there is no file {path}.")
