"""The job as a function, and as a step in someone else's Beam pipeline."""

import contextlib
import dataclasses
import os
import pickle
import secrets
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline.checks.stage import before_job
from pipeline.cli import terminal
from pipeline.config import loading
from pipeline.config.input import Input
from pipeline.dataset_api import Dataset
from pipeline.errors import ConfigError
from pipeline.input import frames, readers
from pipeline.input.parsing.rows import table_of
from pipeline.input.readers.base import Cells
from pipeline.input.sources import Source
from pipeline.input.structs import flattened
from pipeline.launch import launcher
from pipeline.launch.job import BuildDataset
from pipeline.launch.job_context import context_of
from pipeline.output import only_copy
from pipeline.output.publish import swap, workspace
from pipeline.output.publish.destination import NewOutput
from pipeline.plan import infer
from pipeline.plan.graph_sources import graph_source_of
from pipeline.plan.plan import Plan
from pipeline.runtime import beam_internals, checked, held_folders, paths, runners
from pipeline.runtime.exchange import Sizes
from pipeline.runtime.scratch import Blob

_BATCH_ROWS, _BATCH_CELLS = 20_000, 10**6
_LOCAL_BYTES, _REMOTE_BYTES = 2**30, 2**39
"""The input sizes that `Preprocess` assumes, since the size of a PCollection is not known."""


def build(
    config: loading.ConfigLike,
    output: str | os.PathLike[str] = "output",
    beam_args: Sequence[str] = (),
    *,
    overwrite: bool = False,
    data: Any = None,
    cache: str | os.PathLike[str] | None = None,
    append: bool = False,
    ids_from: str | os.PathLike[str] | None = None,
) -> Dataset:
    """Runs the job to its end, unless the output is up to date, and opens the result.

    Args:
        config: The path of a YAML config, or the same keys in a dict.
        beam_args: Beam's flags, such as `--runner=DataflowRunner`.
        overwrite: Whether to replace an output of another input or config.
        data: A pandas, Polars or Arrow table, to take the place of the config's files.
        cache: A folder that keeps the parsed and shuffled rows, for builds with other features.
        append: Whether to add the files that the output has not seen, with its graph unchanged.
        ids_from: An earlier output whose ids and split are to stay, as under the config's key.

    Raises:
        ConfigError: The config or the flags are wrong.
        DataError: The data or the run failed.
    """
    runner = runners.Runner.from_flags(beam_args)  # A config on S3 needs these flags.
    settings = loading.load(config, [("ids_from", ids_from)] if ids_from else [])
    with contextlib.ExitStack() as stack:
        stack.enter_context(terminal.quiet_progress())
        if data is not None:
            if not runner.is_local:
                raise ConfigError(
                    "`data` needs the local runner. For a cluster, save it as a file."
                )
            if cache or append:
                raise ConfigError(
                    "`cache` and `append` need input that outlasts the run. Save `data` as a file."
                )
            folder = stack.enter_context(held_folders.temporary(held_folders.in_system_temp()))
            settings = settings.changed(input=frames.as_input(data, settings.input, str(folder)))
        job = launcher.Launch.of(
            settings,
            os.fspath(output),
            runner,
            overwrite=overwrite,
            append=append,
            cache=os.fspath(cache) if cache else None,
        )
        job.run()
    if job.finished and append and job.notes.findings:
        warnings.warn(job.verdict_on(os.fspath(output)), stacklevel=2)
    return Dataset(job.context.destination.output)


class Preprocess(beam.PTransform):
    """Writes an output from a PCollection of dicts, Beam rows, or Arrow batches or tables.

    There is no sample to infer from, so the config must give each column's type. The result is a
    PCollection that holds the manifest, once the output is complete.
    """

    def __init__(
        self,
        config: loading.ConfigLike,
        output: str | os.PathLike[str],
        *,
        overwrite: bool = False,
    ) -> None:
        super().__init__()
        settings = loading.load(config)
        if not settings.columns:
            raise ConfigError("Preprocess has no sample to infer from, so give `columns`.")
        if settings.input.limit:
            raise ConfigError("input.limit: a PCollection has no first rows. Sample it instead.")
        settings = settings.changed(input=settings.input.changed(files=()))
        self._output = paths.folder_at(output)
        Plan.of(infer.without_sample(settings).config)  # A faulty config is refused at once.
        self._settings = settings
        self._overwrite = overwrite

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        runner = runners.Runner.of(rows.pipeline)
        beam_internals.turn_off_flush_timer()
        runner.check([self._output])
        destination = NewOutput(
            self._output, workspace.new_run(held=False), overwrite=self._overwrite
        )
        workspace.recover(self._output)
        swap.check_replaceable(destination)
        if self._overwrite:
            only_copy.refuse_overwrite(self._output, swap.current(self._output), [])
        _ = rows.pipeline | checked.Impulse()
        resolved = infer.without_sample(self._settings, self._output)
        plan = Plan.of(resolved.config)
        # No later run can tell that it has the same rows, so this run's name identifies the input.
        with_source = dataclasses.replace(resolved, sources=[Source(destination.run)])
        graph_source = graph_source_of(plan, resolved.base)
        input_bytes = _LOCAL_BYTES if runner.is_local else _REMOTE_BYTES
        context = context_of(
            plan, with_source, graph_source, destination, runner, other_bytes=input_bytes
        )
        # The rows are stored in batches, whose list plays the role of a listing of input files.
        return (
            rows
            | beam.ParDo(_Gather(plan, context.sizes))
            | "Store" >> beam.Map(lambda cells: context.scratch.put_bytes(pickle.dumps(cells)))
            | beam.combiners.ToList()
            | checked.Start()
            | checked.FlatMap(iter)
            | checked.Spread()
            | checked.Map(_load_cells)
            | BuildDataset(context, resolved, before_job(context, resolved))
        )


def _load_cells(blob: Blob) -> Cells:
    return pickle.loads(blob.read())


class _Gather(beam.DoFn):
    """Collects a bundle's rows and small batches into cells of a useful size."""

    def __init__(self, plan: Plan, sizes: Sizes) -> None:
        self._reader = readers.reader_for(Input(), plan.spellings)
        self._names, self._block_bytes = list(plan.spellings), sizes.block_bytes

    def start_bundle(self) -> None:
        self._rows: list[Any] = []

    def process(self, element: Any) -> Iterator[Cells]:
        if isinstance(element, pa.Table | pa.RecordBatch):
            yield from self._cells(flattened(pa.table(element)))
            return
        self._rows.append(element)
        if len(self._rows) >= min(_BATCH_ROWS, _BATCH_CELLS / len(self._names)):
            yield from self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        return map(beam.window.GlobalWindows.windowed_value, self._flush())

    def _flush(self) -> Iterator[Cells]:
        rows, self._rows = self._rows, []
        return self._cells(table_of(rows, self._names))

    def _cells(self, table: pa.Table) -> Iterator[Cells]:
        block_rows = max(1, len(table) * self._block_bytes // max(table.nbytes, 1))
        for start in range(0, len(table), block_rows):
            source = Source("PCollection", number=secrets.randbits(62))
            block = table[start:][:block_rows]
            positions = self._reader.match(source, block.column_names)
            columns = {name: pa.nulls(len(block)) for name in self._names}
            columns |= {name: block.column(position) for name, position in positions.items()}
            yield Cells(source, pa.table(columns), 1 + np.arange(len(block)))
