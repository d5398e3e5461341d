"""Makes a job of a config, and runs it."""

import contextlib
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass

import apache_beam as beam
from apache_beam.io.filesystem import BeamIOError

from pipeline import errors, paths
from pipeline.config.model import Config
from pipeline.context import Context
from pipeline.fit.result import release_graph
from pipeline.fit.user_function import function_of
from pipeline.formats import readers, sources
from pipeline.job import BuildDataset
from pipeline.output import swap, workspace
from pipeline.output.manifest import Manifest
from pipeline.output.staging import Staging
from pipeline.planning import fingerprints, inference
from pipeline.planning.plan import Plan
from pipeline.prepare.reading.read import Read
from pipeline.runtime import storage
from pipeline.runtime.exchange import Exchange, Sizes
from pipeline.runtime.runners import Runner

_EXPANSION = 8
"""How much larger than its file a compressed input is taken to be."""


@dataclass(frozen=True)
class Launch:
    """A job that is ready to run.

    Attributes:
        finished: The manifest, if the output is up to date already.
    """

    runner: Runner
    context: Context
    resolved: inference.Resolved
    finished: Manifest | None

    @classmethod
    def of(
        cls, config: Config, output: str, runner: Runner, *, overwrite: bool, sizes: Sizes = Sizes()
    ) -> "Launch":
        """Infers what the config leaves out, and checks all that can be checked before the job."""
        output, patterns = paths.folder_at(output), [one for *_, one in config.input.patterns]
        runner.check([output, config.transform_from or "", *patterns])
        with plain_errors():
            resolved = inference.resolve(config, sources.find(config.input, output))
            plan, found = Plan.of(resolved.config), resolved.sources
            _check_files_of_ops(plan, runner)
            function = function_of(plan)
            run = workspace.new_run(held=not runner.is_service)
            staging = Staging(
                output, run, overwrite, fingerprints.of_request(plan, found, function)
            )
            context = Context(
                plan,
                fingerprints.of_stages(plan, found, function),
                staging,
                Exchange(runner.scratch(output, staging.folder), sizes, _input_bytes(resolved)),
                function,
                runner.workers,
                tuple(resolved.warnings),
            )
            workspace.recover(output)
            finished = _up_to_date(context)
            if not finished:
                swap.check_replaceable(staging)
        return cls(runner, context, resolved, finished)

    @property
    def job(self) -> beam.PTransform:
        """The whole job, from the list of files to the manifest."""
        read = Read(self.context, self.resolved.sources)
        return "Recordmill" >> (read | BuildDataset(self.context))

    def run(self) -> Manifest:
        """Runs the job to its end."""
        if self.finished:
            return self.finished
        staging = self.context.staging
        with plain_errors(), workspace.claimed(staging, self.context.scratch.folder):
            try:
                with self.runner.started(self.job) as result:
                    state = result.wait_until_finish()
            finally:
                release_graph()
            manifest = swap.current(staging.output)
            if not manifest:
                raise errors.DataError(f"The job ended as {state} without writing its output.")
        return manifest

    def submit(self) -> str | None:
        """Hands the job to a service. Returns its id, or None if it only made a template."""
        with plain_errors(), self.runner.started(self.job) as result:
            return result.job_id() if result.has_job else None


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Raises a worker's or the storage's failure as the few lines that a user needs."""
    logger = logging.getLogger("apache_beam")
    level = logger.level
    if not logging.getLogger().isEnabledFor(logging.INFO):
        logger.setLevel(logging.CRITICAL)  # Beam logs each failure, with its traceback, twice.
    try:
        yield
    except Exception as error:
        if plain := _plain(error):
            raise plain from error
        raise
    finally:
        logger.setLevel(level)


def _plain(error: Exception) -> errors.Error | None:
    """Runners hand a worker's exception back as text, with the step's name added."""
    text = f"{type(error).__name__}: {error}"
    pattern = (
        r"\b(DataError|ConfigError|OSError|PermissionError|BeamIOError): (.*?) \[while running"
    )
    if found := re.findall(pattern, text, re.DOTALL):
        kind, message = found[-1]
    elif isinstance(error, OSError | BeamIOError):
        kind, message = "OSError", str(error)
    else:
        return None
    if kind in ("DataError", "ConfigError"):
        return getattr(errors, kind)(message)
    return errors.DataError(f"The storage failed: {message.splitlines()[0][:500]}")


def _check_files_of_ops(plan: Plan, runner: Runner) -> None:
    runner.check(plan.dag.files)
    for path in [] if plan.config.transform_from else plan.dag.files:
        if not storage.exists(path):
            raise errors.ConfigError(f"features: there is no file {path}.")


def _input_bytes(resolved: inference.Resolved) -> int:
    reader = readers.reader_for(resolved.config.input)
    return sum(
        source.size * (_EXPANSION if source.compression or reader.is_compressed else 1)
        for source in resolved.sources
    )


def _up_to_date(context: Context) -> Manifest | None:
    staging = context.staging
    manifest = swap.current(staging.output)
    if staging.overwrite or not manifest or manifest.fingerprint != staging.fingerprint:
        return None
    sizes = {name: file.size for name, file in storage.tree(staging.output).items()}
    for path, entry in manifest.all_files.items():
        if sizes.get(path) != entry.bytes:
            raise errors.DataError(
                f"{storage.join(staging.output, path)} is missing or changed. Give `--overwrite` to"
                " build the output again."
            )
    return manifest
