"""Prepares a job from a config, and runs it."""

import contextlib
import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import apache_beam as beam
from apache_beam.io.filesystem import BeamIOError

from pipeline import errors, inference, storage
from pipeline.config import loading, rendering
from pipeline.config.model import Config
from pipeline.job import Mill
from pipeline.output import swap, workspace
from pipeline.output.manifest import Manifest, files_of
from pipeline.output.staging import Staging
from pipeline.plan import Plan
from pipeline.readers import sources
from pipeline.readers.sources import Source
from pipeline.runners import Runner
from pipeline.stages import graph
from pipeline.stages.context import Context, Sizes, function_of
from pipeline.stages.read import Read
from transforms.user import UserFunction

_EXPANSION = 8
"""How much larger than its file a compressed or binary input is taken to be."""


@dataclass(frozen=True)
class Launch:
    """A job that is ready to run.

    Attributes:
        finished: The manifest, if the output is up to date already.
    """

    runner: Runner
    context: Context
    sources: Sequence[Source]
    resolved: inference.Resolved
    finished: Manifest | None

    def run(self) -> Manifest:
        """Runs the job to its end."""
        if self.finished:
            return self.finished
        staging = self.context.staging
        with plain_errors(), workspace.claimed(staging, self.context.spool.folder):
            try:
                with self.runner.started(self._job()) as result:
                    state = result.wait_until_finish()
            finally:
                graph.release()
            if not (manifest := swap.current(staging.output)):
                raise errors.DataError(f"The job ended as {state} without writing its output.")
        return manifest

    def submit(self) -> str | None:
        """Hands the job to a service. Returns its id, or None if it only made a template."""
        with plain_errors(), self.runner.started(self._job()) as result:
            return result.job_id() if result.has_job else None

    def _job(self) -> beam.PTransform:
        return "Recordmill" >> (Read(self.context, self.sources) | Mill(self.context))


def prepare(
    config: Config, output: str, runner: Runner, *, overwrite: bool, sizes: Sizes = Sizes()
) -> Launch:
    """Infers what the config leaves out, and checks all that can be checked before the job."""
    output = loading.absolute(output).rstrip("/")
    runner.check([output, config.transform_from or "", *(one for *_, one in config.input.patterns)])
    with plain_errors():
        found = sources.find(config.input, output)
        resolved = inference.resolve(config, found)
        plan, found = Plan.of(resolved.config), resolved.sources
        for model in filter(None, (getattr(one.ops[0], "model", "") for one in plan.features)):
            runner.check([model])
            if not (plan.config.transform_from or storage.exists(model)):
                raise errors.ConfigError(f"There is no SentencePiece model {model}.")
        function = function_of(plan)
        run = workspace.new_run(held=not runner.is_service)
        staging = Staging(output, run, overwrite, _fingerprint(plan.config, found, function))
        workspace.recover(output)
        if not (finished := _up_to_date(staging)):
            swap.check_replaceable(staging)
    size = sum(one.size * (1 if _is_plain(one, plan) else _EXPANSION) for one in found)
    warnings = tuple(resolved.warnings)
    context = Context(plan, staging, runner.spool(staging), size, sizes, warnings, function)
    return Launch(runner, context, found, resolved, finished)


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


def _is_plain(source: Source, plan: Plan) -> bool:
    return not source.compression and plan.config.input.format != "parquet"


def _fingerprint(config: Config, found: Sequence[Source], function: UserFunction | None) -> str:
    graph = swap.finished(config.transform_from)["run"] if config.transform_from else function
    return hashlib.sha256(repr((rendering.settings_of(config), found, graph)).encode()).hexdigest()


def _up_to_date(staging: Staging) -> Manifest | None:
    manifest = swap.current(staging.output)
    if staging.overwrite or not manifest or manifest["fingerprint"] != staging.fingerprint:
        return None
    sizes = {name: file.size for name, file in storage.tree(staging.output).items()}
    for path, entry in files_of(manifest).items():
        if sizes.get(path) != entry["bytes"]:
            raise errors.DataError(
                f"{storage.join(staging.output, path)} is missing or changed. Give `--overwrite` to"
                " build the output again."
            )
    return manifest
