"""The stage Score: apply the graph and a model to each bucket, and publish the Parquet files."""

import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.checks.stage import CheckResult
from pipeline.fit.result import Fitted
from pipeline.messages.findings import Finding
from pipeline.output import scores
from pipeline.output.manifest import FindingEntry
from pipeline.output.publish.staging import StagedFile
from pipeline.output.scores import Scores, ScoresFolder
from pipeline.plan.context import GraphContext
from pipeline.prepare.result import Bucket, Prepared
from pipeline.runtime import checked, progress, storage
from pipeline.runtime.batching import batched_by_bytes
from pipeline.score import tables
from pipeline.score.model import Model
from pipeline.write import added_columns, profile, warnings
from pipeline.write.commit import account

_ROW_GROUP_BYTES = 2**25


@dataclass(frozen=True)
class Part:
    """One staged Parquet file, with the input rows that it accounts for and its own rows."""

    file: StagedFile
    rows: int
    answers: int


class Score(beam.PTransform):
    """Turns one `Prepared`, `CheckResult` and `Fitted` into a folder of scores."""

    def __init__(self, context: GraphContext, model: Model | None) -> None:
        super().__init__()
        self._context, self._model = context, model

    @beam.typehints.no_annotations
    def expand(self, results: tuple[beam.PCollection, ...]) -> beam.PCollection:
        context, (prepared, check_result, fitted) = self._context, results
        findings = fitted | checked.Apply(check_values, context, prepared, check_result)
        parts = (
            prepared
            | checked.Start()
            | checked.FlatMap(list_buckets, findings)
            | checked.Spread()
            | checked.Map(score, context, self._model, fitted)
            | checked.ToList()
        )
        return parts | checked.Apply(commit, context, prepared, findings)


def check_values(
    fitted: Fitted, context: GraphContext, prepared: Prepared, check_result: CheckResult
) -> tuple[Finding, ...]:
    """Returns all findings, or raises before any row is scored if one stops the run."""
    plan, counts = context.plan, prepared.row_counts
    of_values = profile.since_fitting(fitted, context, prepared)
    of_labels = {*plan.training_columns, *plan.config.targets.names}
    return plan.config.checks.passed(
        [
            *check_result.findings,
            *warnings.on_rejects(counts, "_"),
            *added_columns.unmatched_warnings(plan, counts),
            *fitted.findings,
            *(finding for finding in of_values if of_labels.isdisjoint(finding.columns)),
        ]
    )


def list_buckets(prepared: Prepared, _after: object) -> Iterator[tuple[str, Bucket, int]]:
    """Yields each bucket with its file's name, and the job's total of records."""
    buckets = list(itertools.chain.from_iterable(prepared.to_write.values()))
    for number, bucket in enumerate(buckets):
        yield scores.part_name(number, len(buckets)), bucket, prepared.split_counts.records.total()


def score(
    work: tuple[str, Bucket, int], context: GraphContext, model: Model | None, fitted: Fitted
) -> Part:
    """Scores one bucket into one file."""
    (name, bucket, total), answers = work, 0
    records, file = bucket.read(), io.BytesIO()
    scored = tables.scored(records, model, fitted, context)
    groups = map(
        pa.concat_tables, batched_by_bytes(scored, lambda table: table.nbytes, _ROW_GROUP_BYTES)
    )
    first = next(groups)
    with pq.ParquetWriter(file, first.schema) as writer:
        for table in itertools.chain([first], groups):
            writer.write_table(table)
            answers += len(table)
            progress.advance("Scoring", len(table), total)
    staged = context.destination.put_pieces(name, [file.getvalue()])
    return Part(staged, int(records.own_rows.sum()), answers)


def commit(
    parts: Sequence[Part], context: GraphContext, prepared: Prepared, findings: Sequence[Finding]
) -> None:
    """Checks that every row is accounted for, and publishes the files."""
    destination, counts = context.destination, prepared.row_counts
    assert isinstance(destination, ScoresFolder)
    files = sorted((part.file for part in parts), key=lambda file: file.path)
    manifest = Scores(
        rows=account(counts, prepared.split_counts, sum(part.rows for part in parts)),
        answers=sum(part.answers for part in parts),
        warnings=list(context.plan.config.checks.warnings(findings)),
        findings=list(map(FindingEntry.of, findings)),
        files=[*(file.path for file in files), *(f"_{file.path}" for file in counts.files)],
        run=prepared.run_name(destination),
    )
    destination.publish(manifest, [*files, *counts.files])
    storage.delete_tree(context.scratch.folder)
    storage.delete_tree(destination.folder)
