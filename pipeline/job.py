"""The job: three stages in one Beam pipeline. Each gives a PCollection of one typed result."""

import apache_beam as beam

from pipeline.context import Context
from pipeline.fit.stage import Fit
from pipeline.planning.recheck import Recheck
from pipeline.prepare.joining.stage import SideSources
from pipeline.prepare.stage import Prepare
from pipeline.write.stage import Write


class BuildDataset(beam.PTransform):
    """Turns the `Cells` of the input into an output. Returns its manifest, once that is written."""

    def __init__(
        self, context: Context, recheck: Recheck | None = None, side_sources: SideSources = ()
    ) -> None:
        super().__init__()
        self._context, self._recheck, self._side_sources = context, recheck, side_sources

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        context = self._context
        prepare = Prepare(context, self._recheck, self._side_sources)
        prepared = cells | prepare  # Buckets of raw rows, counts, rejects.
        fitted = prepared | Fit(context)  # The graph, fitted values, warnings.
        return (prepared, fitted) | Write(context)  # Shards, the report, the manifest.
