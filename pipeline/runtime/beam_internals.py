"""Everything that relies on what Beam does not promise. Check this file when Beam is upgraded."""

import argparse
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.windowed_value import WindowedValue


def turn_off_flush_timer() -> None:
    """Keeps Beam's local runner from losing and repeating elements, in all of this process.

    With gRPC workers (`multi_threading` or `multi_processing`), Beam 2.77 and 2.78 flush the
    runner's output buffer from a timer thread. `flush` reads the buffer, hands it to a queue that
    may block, and only then clears it. Writers take no lock, so what they add in between is lost.

    Without the timer a buffer is still flushed when it is full or closed, which is all that a batch
    job needs. Workers on Flink and Dataflow have no timer unless an experiment asks for one.
    `tests/runtime/test_beam_internals.py` fails once Beam has mended this.
    """
    worker_handlers.DATA_BUFFER_TIME_LIMIT_MS = 0


def turn_off_state_cache() -> None:
    """Keeps the local runner from weighing side inputs, for which it walks all loaded modules.

    Each stage is one bundle on each worker, and a bundle keeps its side inputs by itself.
    """
    worker_handlers.STATE_CACHE_SIZE_MB = 0


class OptionsWithKeptViews(PipelineOptions):
    """Pipeline options that cache the results of `view_as`.

    Beam asks for a thousand views while it builds the job, and would parse the flags for each.
    """

    @functools.cached_property
    def _views(self) -> dict[type, Any]:
        return {}

    def view_as(self, cls: type) -> Any:
        if cls not in self._views:
            self._views[cls] = super().view_as(cls)
        return self._views[cls]


class FunctionDoFn(beam.DoFn):
    """Calls a function for each element, and is cheap for Beam to inspect."""

    def __init__(self, function: Callable[..., Iterable[Any]]) -> None:
        self._function = function

    def __dir__(self) -> list[str]:
        """Lists only `process`, which hides the inherited methods from Beam.

        Beam reads the signature of each listed method, eight times over, in search of state. For
        the methods that every DoFn inherits, that search takes a third of a small job's time.
        """
        return ["process"]

    def _inspect_process(self) -> tuple[list[str], list[Any]]:
        """Tells Beam the method's parameters and their defaults, which it would parse each time."""
        return ["element"], []

    def _without_parameters(self) -> tuple[list[str], list[Any]]:
        return [], []

    _inspect_setup = _inspect_teardown = _without_parameters
    _inspect_start_bundle = _inspect_finish_bundle = _without_parameters
    _inspect_process_batch = _inspect_process

    @beam.typehints.no_annotations
    def process(self, element: Any, *args: Any) -> Iterable[Any]:
        return self._function(element, *args)


class BackgroundDoFn(FunctionDoFn):
    """Calls the function in another thread, and yields its results at the end of the bundle."""

    def start_bundle(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._results: list[Future[list[Any]]] = []

    @beam.typehints.no_annotations
    def process(self, element: Any, *args: Any) -> Iterable[Any]:
        self._results.append(self._thread.submit(lambda: list(self._function(element, *args))))
        return ()

    def finish_bundle(self) -> Iterator[WindowedValue]:
        self._thread.shutdown()
        for results in self._results:
            yield from map(GlobalWindows.windowed_value, results.result())


def unknown_flags(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the arguments that none of Beam's options takes, and all flags that Beam knows.

    Raises:
        argparse.ArgumentError: A known flag has a bad value.
    """
    parser = argparse.ArgumentParser(
        add_help=False, allow_abbrev=False, exit_on_error=False, conflict_handler="resolve"
    )
    parser.add_value_provider_argument = parser.add_argument  # type: ignore[attr-defined]
    for group in PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    return parser.parse_known_args(flags)[1], list(parser._option_string_actions)


def file_system_options() -> Any:
    """Returns the options from which Beam's file systems take their credentials and endpoints."""
    return FileSystems._pipeline_options


def boto_client_of(s3_io: Any) -> Any:
    """Returns the boto3 client inside Beam's `S3IO`."""
    return s3_io.client.client


def analysis_passes(fitted_graph: beam.PCollection) -> list[beam.PCollection]:
    """Finds the batches that each of tf.Transform's passes over train gives its analyzers.

    The batches come from the steps named `ApplySavedModel[PhaseN]` on the way to the fitted graph.
    """
    analysis = fitted_graph.producer
    while analysis.transform.label != "AnalyzeDataset":
        analysis = analysis.parent
    prefix = f"{analysis.full_label}/ApplySavedModel["
    steps = [part for part in analysis.parts if part.full_label.startswith(prefix)]
    return [step.outputs[None] for step in steps]
