"""The job: three stages in one Beam pipeline. Each gives a PCollection of one typed result."""

import apache_beam as beam

from pipeline.context import Context
from pipeline.fit.stage import Fit
from pipeline.prepare.stage import Prepare
from pipeline.write.stage import Write


class BuildDataset(beam.PTransform):
    """Turns the `Cells` of the input into an output. Returns its manifest, once that is written."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        prepared = cells | Prepare(self._context)  # Buckets of raw rows, exact counts, rejects.
        fitted = prepared | Fit(self._context)  # The graph, fitted values, warnings.
        return (prepared, fitted) | Write(self._context)  # Shards, the report, the manifest.
