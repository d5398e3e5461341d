"""The stage Prepare: parse, number or drop duplicates, gather, split, count and shuffle."""

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from pipeline.context import Context
from pipeline.planning.recheck import Recheck
from pipeline.prepare.duplicates import NumberCopies
from pipeline.prepare.gather import Gather
from pipeline.prepare.overlap import CountOverlap
from pipeline.prepare.reading.files import LoadFiles
from pipeline.prepare.reading.parse import Parse
from pipeline.prepare.result import Bucket, Prepared
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.shuffle import KeepOrder, Shuffle
from pipeline.prepare.split import AssignSplits
from pipeline.prepare.split_counts import CountSplits, SplitCounts
from pipeline.runtime import exactly_once as once


class Prepare(beam.PTransform):
    """Turns the `Cells` of the input into one `Prepared`."""

    def __init__(self, context: Context, recheck: Recheck | None = None) -> None:
        super().__init__()
        self._context, self._recheck = context, recheck

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        context, config = self._context, self._context.plan.config
        chunks, parsed = cells | LoadFiles(context) | Parse(context, self._recheck)
        chunks, duplicates = chunks | NumberCopies(context, parsed)
        row_counts = [parsed, duplicates]
        if config.shape.gathers == "before_split":
            chunks, left_out = chunks | Gather(context)
            row_counts.append(left_out)
        chunks |= AssignSplits(context)
        if config.shape.gathers == "after_split":
            chunks, left_out = chunks | Gather(context)
            row_counts.append(left_out)

        split_counts = chunks | CountSplits(context.plan, parsed)
        overlap = chunks | CountOverlap(context, split_counts)
        shuffled = chunks | Shuffle(context, split_counts)
        to_write = shuffled if config.output.shuffle else chunks | KeepOrder(context, split_counts)

        parts = map(AsSingleton, [to_write, split_counts, overlap, *row_counts])
        return shuffled | once.Apply(prepared, context, *parts)


def prepared(
    shuffled: list[Bucket],
    context: Context,
    to_write: list[Bucket],
    split_counts: SplitCounts,
    overlap: dict[str, int],
    *row_counts: RowCounts,
) -> Prepared:
    """Puts the stage's result together, and deletes the scratch files that it does not need."""
    total = RowCounts.merge(row_counts)
    context.scratch.keep_only([*(one.blob for one in shuffled + to_write), *total.linked_files])
    fingerprint = context.fingerprints.prepare
    return Prepared(
        fingerprint, _by_split(shuffled), _by_split(to_write), total, split_counts, overlap
    )


def _by_split(buckets: list[Bucket]) -> dict[str, list[Bucket]]:
    found: dict[str, list[Bucket]] = {}
    for bucket in sorted(buckets, key=lambda bucket: (bucket.split, bucket.index)):
        found.setdefault(bucket.split, []).append(bucket)
    return found
