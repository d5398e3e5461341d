"""The job: three stages in one Beam pipeline. Each gives a PCollection of one typed result."""

from dataclasses import replace

import apache_beam as beam

from pipeline.checks.stage import Check
from pipeline.context import Context
from pipeline.fit.stage import Fit
from pipeline.planning.inference.resolved import Resolved
from pipeline.planning.recheck import Recheck
from pipeline.prepare.result import ParsedRows
from pipeline.prepare.stage import Prepare, PrepareFold
from pipeline.resume import Done
from pipeline.runtime import exactly_once as once
from pipeline.runtime.runners import Runner
from pipeline.write.stage import Write


class BuildDataset(beam.PTransform):
    """Turns the `Cells` of the input into an output. Returns its manifest, once that is written.

    Args:
        done: What an earlier run has finished. If that has the rows, the input is the pipeline.
    """

    def __init__(
        self,
        context: Context,
        resolved: Resolved,
        recheck: Recheck | None = None,
        done: Done | None = None,
    ) -> None:
        super().__init__()
        self._context, self._resolved = context, resolved
        self._recheck, self._done = recheck, done or Done()

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        context, resolved, done, job = self._context, self._resolved, self._done, cells.pipeline
        runner, recheck = Runner.of(job), self._recheck
        if recheck:
            recheck = replace(recheck, files=runner.stored(recheck.files, context.scratch))
        tokenizers = once.side_input(job, "Tokenizers", resolved.tokenizers)

        # Prepare gives buckets of raw rows, counts and rejects.
        if not done.rows:
            prepared = cells | Prepare(context, recheck, resolved.side_sources, tokenizers)
        elif isinstance(done.rows, ParsedRows):
            prepared = job | "Cached rows" >> once.Constant(done.rows) | PrepareFold(context)
        else:
            prepared = job | "Prepared" >> once.Constant(done.rows)

        # The checks stop a run that would leak, and tell how wide the graph's inputs must be.
        checked = prepared | Check(context)

        # Fit gives the graph, fitted values and warnings.
        if not done.fitted:
            fitted = (prepared, checked) | Fit(context, tokenizers)
        else:
            fitted = job | "Fitted" >> once.Constant(done.fitted)

        # Write gives shards, the report and the manifest.
        read_files = runner.stored(resolved.input_files, context.scratch)
        return (prepared, checked, fitted) | Write(context, read_files, done.stretches)
