"""The job: three stages in one Beam pipeline. Each gives a PCollection of one typed result."""

import apache_beam as beam

from pipeline.context import Context
from pipeline.fit.stage import Fit
from pipeline.planning.inference.resolved import Resolved
from pipeline.planning.recheck import Recheck
from pipeline.prepare.stage import Prepare
from pipeline.runtime import exactly_once as once
from pipeline.write.stage import Write


class BuildDataset(beam.PTransform):
    """Turns the `Cells` of the input into an output. Returns its manifest, once that is written."""

    def __init__(
        self, context: Context, resolved: Resolved, recheck: Recheck | None = None
    ) -> None:
        super().__init__()
        self._context, self._resolved, self._recheck = context, resolved, recheck

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        context, resolved = self._context, self._resolved
        tokenizers = once.side_input(cells.pipeline, "Tokenizers", resolved.tokenizers)
        prepare = Prepare(context, self._recheck, resolved.side_sources, tokenizers)
        prepared = cells | prepare  # Buckets of raw rows, counts, rejects.
        fitted = prepared | Fit(context, tokenizers)  # The graph, fitted values, warnings.
        return (prepared, fitted) | Write(context)  # Shards, the report, the manifest.
