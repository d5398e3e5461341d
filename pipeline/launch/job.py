"""The job: three stages in one Beam pipeline. Each stage gives a PCollection of one result."""

from dataclasses import replace

import apache_beam as beam

from pipeline.checks.stage import Check, LaunchNotes
from pipeline.fit.stage import Fit
from pipeline.input import readers
from pipeline.input.readers.base import Reader
from pipeline.launch.resume import Restored
from pipeline.plan.context import GraphContext
from pipeline.plan.infer.resolved import Resolved
from pipeline.plan.infer.verify.schema_check import SchemaCheck
from pipeline.prepare.reading.read import Read
from pipeline.prepare.result import ParsedRows
from pipeline.prepare.stage import Prepare, PrepareFold
from pipeline.runtime import checked
from pipeline.runtime.runners import Runner
from pipeline.write.stage import Write


class ReadInput(beam.PTransform):
    """Yields the `Cells` of the input, and of any past."""

    def __init__(self, context: GraphContext, resolved: Resolved, reader: Reader) -> None:
        super().__init__()
        self._context, self._resolved, self._reader = context, resolved, reader

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        context, resolved = self._context.for_prepare, self._resolved
        cells = begin | Read(context, resolved.config.input, self._reader, resolved.sources)
        if not (past := resolved.past):
            return cells
        reader = readers.reader_for(past.options, context.plan.spellings)
        past_cells = begin | "Past" >> Read(context, past.options, reader, past.sources)
        return (cells, past_cells) | checked.Flatten()


class BuildDataset(beam.PTransform):
    """Turns the `Cells` of the input into an output. Returns its manifest, once that is written.

    Args:
        restored: The results of an earlier run. If they include the rows, the transform is applied
            to the pipeline itself, and not to cells.
        last_stage: A stage to take the place of Write.
    """

    def __init__(
        self,
        context: GraphContext,
        resolved: Resolved,
        notes: LaunchNotes,
        schema_check: SchemaCheck | None = None,
        restored: Restored | None = None,
        last_stage: beam.PTransform | None = None,
    ) -> None:
        super().__init__()
        self._context, self._resolved, self._notes = context, resolved, notes
        self._schema_check, self._restored = schema_check, restored or Restored()
        self._last_stage = last_stage

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        context, resolved, restored = self._context, self._resolved, self._restored
        job = cells.pipeline
        runner, schema_check = Runner.of(job), self._schema_check
        if schema_check:
            schema_check = replace(
                schema_check, files=runner.stored(schema_check.files, context.scratch)
            )
        tokenizers = checked.side_input(job, "Tokenizers", resolved.tokenizers)

        # Prepare gives buckets of raw rows, counts and rejects.
        prepare_context = context.for_prepare
        if not restored.rows:
            prepared = cells | Prepare(
                prepare_context, schema_check, resolved.side_sources, tokenizers
            )
        elif isinstance(restored.rows, ParsedRows):
            prepared = (
                job
                | "Cached rows" >> checked.Constant(restored.rows)
                | PrepareFold(prepare_context, resolved.side_sources)
            )
        else:
            prepared = job | "Prepared" >> checked.Constant(restored.rows)

        # The checks stop a run that would leak, and tell how wide the graph's inputs must be.
        check_result = prepared | Check(context, self._notes)

        # Fit gives the graph, fitted values and findings.
        if not restored.fitted:
            fitted = (prepared, check_result) | Fit(context, tokenizers)
        else:
            fitted = job | "Fitted" >> checked.Constant(restored.fitted)

        if self._last_stage:
            return (prepared, check_result, fitted) | self._last_stage

        # Write gives shards, the report and the manifest.
        read_files = runner.stored(resolved.input_files, context.scratch)
        return (prepared, check_result, fitted) | Write(context, read_files, restored.shard_parts)
