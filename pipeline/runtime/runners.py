"""Turns Beam's flags into a runner that suits this job."""

import argparse
import contextlib
import os
import posixpath
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Self, TypeVar

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options import pipeline_options as beam_options
from apache_beam.runners.runner import PipelineResult, PipelineState

from pipeline.errors import ConfigError
from pipeline.messages.findings import Finding
from pipeline.runtime import beam_internals, early_import, held_folders, paths, shipping, storage
from pipeline.runtime.scratch import Scratch
from pipeline.runtime.stored_list import StoredList
from transforms.options import suggest

_LOCAL = ("direct", "fnapi", "switchingdirect", "bundlebaseddirect")
_MAX_DEFAULT_WORKERS, _REMOTE_WORKERS = 32, 256
_FLEX_LAUNCHER = "FLEX_TEMPLATE_PYTHON_PY_FILE"

_Item = TypeVar("_Item")


class Runner:
    """The runner that some flags ask for."""

    def __init__(self, options: beam_options.PipelineOptions, name: str) -> None:
        self.options, self.kind = options, name.rsplit(".")[-1].lower().removesuffix("runner")
        self._cloud = options.view_as(beam_options.GoogleCloudOptions)

    @classmethod
    def from_flags(cls, flags: Sequence[str], own_flags: Sequence[str] = ()) -> Self:
        """Checks Beam's flags, and lets the storage use the credentials and endpoints in them."""
        _check_flags(flags, own_flags)
        options = beam_internals.OptionsWithKeptViews(list(flags))
        if options.view_as(beam_options.TestOptions).dry_run:
            raise ConfigError("`--dry_run` is for the command line: `recordmill run --dry_run`.")
        if not any(flag.startswith("--direct_num_workers") for flag in flags):
            options.view_as(beam_options.DirectOptions).direct_num_workers = _cores()
        FileSystems.set_options(options)
        return cls(options, options.view_as(beam_options.StandardOptions).runner or "DirectRunner")

    @classmethod
    def of(cls, pipeline: beam.Pipeline) -> Self:
        """Returns the runner of someone else's pipeline."""
        return cls(pipeline.options, type(pipeline.runner).__name__)

    @property
    def is_local(self) -> bool:
        """Whether the job runs inside the launcher."""
        return self.kind in _LOCAL

    @property
    def is_service(self) -> bool:
        """Whether the job outlives the process that submits it."""
        return self.kind in ("dataflow", "testdataflow")

    def check(self, needed_paths: Sequence[str]) -> None:
        """Refuses options and paths that would otherwise fail only after the job is submitted."""
        if self.is_service:
            needed = ("project", "region", "temp_location")
            if absent := [f"--{name}" for name in needed if not getattr(self._cloud, name)]:
                raise ConfigError(f"Dataflow needs {' and '.join(absent)}.")
        flink = self.options.view_as(beam_options.FlinkRunnerOptions).flink_master
        remote = self.is_service or (self.kind == "flink" and not flink.startswith("["))
        for path in [*needed_paths, self._cloud.temp_location or ""] if remote else ():
            if path and storage.is_local(path):
                raise ConfigError(
                    f"{path} is on this machine, where the runner's workers cannot reach it."
                    " Use a gs:// or s3:// path."
                )

    def findings(self) -> list[Finding]:
        """Returns findings about options that would likely keep the workers from starting."""
        workers = self.options.view_as(beam_options.WorkerOptions)
        prebuilds = self.options.view_as(beam_options.SetupOptions).prebuild_sdk_container_engine
        has_image = workers.sdk_container_image or prebuilds
        if not self.is_service or has_image or workers.use_public_ips is not False:
            return []
        message = (
            "Workers without an image install Recordmill's dependencies from PyPI, and"
            " `--no_use_public_ips` cuts them off from it unless their network has Cloud NAT."
        )
        return [
            Finding("private_workers", message, {"With an image": "--sdk_container_image=IMAGE"})
        ]

    def notes(self) -> list[str]:
        """Returns notes for the user about the cost of the job's scratch files."""
        scratch = self._cloud.temp_location or ""
        if not storage.keeps_deleted_files(scratch):
            return []
        return [
            f"The bucket of {scratch} has soft delete on, so the job's scratch is billed for"
            " days after it is deleted. Turn that off, or give `--temp_location` another bucket."
        ]

    def console_url(self, job_id: str) -> str:
        """Returns the page of a job on Dataflow."""
        region, project = self._cloud.region, self._cloud.project
        return f"https://console.cloud.google.com/dataflow/jobs/{region}/{job_id}?project={project}"

    @property
    def makes_template(self) -> bool:
        """Whether the job is only written to a file, for Dataflow to run later."""
        return self.is_service and bool(self._cloud.template_location)

    @property
    def makes_classic_template(self) -> bool:
        """Whether the job is written as a template that may run much later, and many times.

        A Flex Template, by contrast, writes a new job file for each run.
        """
        return self.makes_template and _FLEX_LAUNCHER not in os.environ

    def local(self) -> "Runner":
        """Returns a runner on this machine, with local scratch and the same access to storage."""
        s3 = self.options.view_as(beam_options.S3Options).get_all_options(current_only=True)
        return Runner(
            beam_internals.OptionsWithKeptViews([], no_auth=self._cloud.no_auth, **s3),
            "DirectRunner",
        )

    @property
    def workers(self) -> int:
        """How many tasks the runner runs at once. For a remote runner, this is a generous guess."""
        direct = self.options.view_as(beam_options.DirectOptions)
        return (direct.direct_num_workers or _cores()) if self.is_local else _REMOTE_WORKERS

    def scratch(self, output: str, staging_folder: str) -> Scratch:
        """Chooses a run's scratch folder."""
        run = posixpath.basename(staging_folder)
        if root := self._cloud.temp_location:
            folder = storage.join(paths.absolute(root), "recordmill", run)
        elif self.is_local and not storage.is_local(output):
            folder = str(held_folders.in_system_temp() / run)
        else:
            folder = storage.join(staging_folder, "scratch")
        return Scratch(folder, spills=not self.is_local)

    def stored(self, items: Sequence[_Item], scratch: Scratch) -> Sequence[_Item]:
        """Stores a list in a file, so that steps can take it without enlarging the job's graph."""
        folder = scratch.folder
        if self.makes_classic_template:  # A template runs again after its scratch is deleted.
            staged = self._cloud.staging_location or self._cloud.temp_location
            folder = storage.join(staged, "recordmill-templates", posixpath.basename(folder))
        return StoredList.of(items, storage.join(folder, f"{os.urandom(8).hex()}.list"))

    @contextlib.contextmanager
    def started(self, job: beam.PTransform) -> Iterator[PipelineResult]:
        """Hands a job to the runner, which is kept ready until the block ends."""
        self.options.view_as(beam_options.SetupOptions).save_main_session = False
        if not self.is_local:
            with shipping.shipped(self.options):
                yield self._pipeline(job).run()
            return
        # Under the name DirectRunner, Beam would first try to download its Prism binary.
        # FnApiRunner uses a thread for each core: Arrow, NumPy and TensorFlow all release the GIL.
        self.options.view_as(beam_options.StandardOptions).runner = "FnApiRunner"
        beam_internals.turn_off_flush_timer()
        beam_internals.turn_off_state_cache()
        with early_import.importing_meanwhile():
            yield self._pipeline(job).run()

    def wait(self, result: PipelineResult, on_left_running: Callable[[], None]) -> str:
        """Returns the job's last state. If the waiting is cut short, a remote job is cancelled.

        Args:
            on_left_running: Called if a job on a service may still be using its files.
        """
        try:
            return result.wait_until_finish()
        except BaseException as error:
            has_ended = False
            with contextlib.suppress(Exception):  # The first failure is the one to report.
                if isinstance(error, KeyboardInterrupt):
                    result.cancel()
                has_ended = PipelineState.is_terminal(result.state)
            if self.is_service and not has_ended:
                error.add_note(
                    f"The job {result.job_id()} has not ended yet. See Dataflow's console."
                )
                on_left_running()
            raise

    def _pipeline(self, job: beam.PTransform) -> beam.Pipeline:
        try:
            pipeline = beam.Pipeline(options=self.options)
        except ValueError as error:
            raise ConfigError(str(error)) from None
        _ = pipeline | job
        return pipeline


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MAX_DEFAULT_WORKERS)


def _check_flags(flags: Sequence[str], own_flags: Sequence[str]) -> None:
    """Raises a ConfigError for a bad or unknown flag. Beam would only log an unknown flag."""
    try:
        unknown, known = beam_internals.unknown_flags(flags)
    except argparse.ArgumentError as error:
        raise ConfigError(f"{error}.") from None
    if unknown and not unknown[0].startswith("-"):
        raise ConfigError(
            f"Unexpected {unknown[0]!r}. Give each `--input` one path or quoted glob."
        )
    if unknown:
        flag = unknown[0].split("=")[0]
        raise ConfigError(f"Unknown flag {flag}. {suggest(flag, [*known, *own_flags])}")
    for flag in flags:
        if flag.split("=")[0] == "--label" and "dataflow" not in " ".join(flags).lower():
            raise ConfigError("`--label` is Beam's, and tags a Dataflow job. Use `--label_column`.")
