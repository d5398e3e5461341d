"""Checks that every row is accounted for, and publishes the output."""

import itertools
from collections.abc import Sequence
from typing import Any

from pipeline.checks.stage import CheckResult
from pipeline.config import rendering
from pipeline.errors import DataError
from pipeline.fit.result import Fitted
from pipeline.output import freshness, input_files, label_map, layout, row_samples, tfds
from pipeline.output.input_files import InputFile
from pipeline.output.manifest import (
    FORMAT_VERSION,
    FileEntry,
    FindingEntry,
    LabelEntry,
    Manifest,
    RowAccount,
    ShardEntry,
    SplitEntry,
)
from pipeline.output.publish import swap
from pipeline.output.publish.destination import Destination
from pipeline.output.publish.staging import StagedFile
from pipeline.plan.context import GraphContext
from pipeline.plan.features import BoundLabel
from pipeline.plan.plan import Plan
from pipeline.prepare.result import Prepared
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.splitting.split_counts import SplitCounts
from pipeline.runtime import storage
from pipeline.write import added_columns, warnings
from pipeline.write.finish import Draft, Finish
from pipeline.write.profile import Profile
from pipeline.write.report import page
from pipeline.write.shards import Shard
from pipeline.write.written import Written


def commit(
    shards: Sequence[Shard],
    context: GraphContext,
    finish: Finish,
    prepared: Prepared,
    check_result: CheckResult,
    fitted: Fitted,
    graph_files_and_profile: list[tuple[list[StagedFile], Profile]],
    read_files: Sequence[InputFile],
) -> dict[str, Any]:
    """Writes the last files and swaps the output in. Returns the manifest as a dict."""
    context, destination = context.with_precision(fitted.precision), context.destination
    [(graph_files, profile)] = graph_files_and_profile
    manifest = swap.published(destination, prepared.run_name(destination))
    # A classic template has no launcher to tell it that the output is up to date, or is stale.
    manifest = manifest or freshness.up_to_date(destination)
    if not manifest:
        shards = sorted(shards, key=lambda shard: shard.file.path)
        run_manifest = _manifest(context, finish, prepared, check_result, fitted, profile, shards)
        linked = [*prepared.row_counts.linked_files, *fitted.linked_files]
        lists = {layout.LINKED_FILES: b"".join(blob.read() for blob in linked)} if linked else {}
        lists[layout.ROW_SAMPLES] = row_samples.line(prepared.split_counts.identities)
        completed = finish.completed(
            Draft(run_manifest, context.plan.config, lists), context, prepared
        )
        rejects, output = prepared.row_counts.examples, destination.output
        texts = {
            layout.CONFIG: rendering.render(completed.config).encode(),
            layout.REPORT: page.render(
                completed.manifest, output, profile.cards, profile.rows, rejects
            ),
            layout.INPUT_FILES: input_files.lines(read_files, output),
            **tfds.files(completed.manifest),
            **label_map.files(completed.manifest.features),
            **completed.lists,
        }
        files = [*prepared.row_counts.files, *graph_files]
        files += itertools.starmap(destination.put, texts.items())
        manifest = _publish(completed.manifest, files, shards, destination)
    storage.delete_tree(context.scratch.folder)
    storage.delete_tree(destination.folder)
    return manifest.as_dict()


def _publish(
    manifest: Manifest,
    files: Sequence[StagedFile],
    shards: Sequence[Shard],
    destination: Destination,
) -> Manifest:
    # Readers notice a new output by its build id, so that file moves into place first.
    files = sorted(files, key=lambda file: (file.path != layout.BUILD_ID, file.path))
    entries = {file.path: FileEntry(bytes=file.size, sha256=file.sha256) for file in files}
    manifest = manifest.model_copy(update={"files": manifest.files | entries})
    return swap.publish(destination, manifest, [*files, *(shard.file for shard in shards)])


def account(rows: RowCounts, splits: SplitCounts, written: int) -> RowAccount:
    """Returns what became of the rows, or raises if any is unaccounted for."""
    row_account = RowAccount(
        read=rows.read,
        written=written,
        rejected=rows.rejected,
        filtered=rows.filtered,
        duplicates=rows.duplicates,
        past=rows.past,
        sampled_out=rows.sampled_out,
    )
    if not row_account.adds_up or written + rows.sampled_out != splits.rows.total():
        raise DataError(
            f"The rows do not add up, so nothing was published: {row_account}. Please report"
            " this as a bug."
        )
    return row_account


def _manifest(
    context: GraphContext,
    finish: Finish,
    prepared: Prepared,
    check_result: CheckResult,
    fitted: Fitted,
    profile: Profile,
    shards: Sequence[Shard],
) -> Manifest:
    plan, counts = context.plan, prepared.split_counts
    written = Written.merge(shard.written for shard in shards)
    names = dict.fromkeys(
        [*plan.prepare.expected_splits, *sorted({*counts.rows, *prepared.also_in_train})]
    )
    targets, labels = plan.config.targets, [_label(label, plan, counts) for label in plan.labels]
    splits = {name: _split(name, plan, prepared, shards) for name in names}
    of_labels = (warnings.on_classes(label, plan, counts, fitted) for label in targets.labels)
    findings = plan.config.checks.passed(
        [
            *check_result.findings,
            *warnings.on_rejects(prepared.row_counts),
            *finish.on_splits(splits, context, prepared),
            *added_columns.unmatched_warnings(plan, prepared.row_counts),
            *warnings.on_images(prepared.row_counts.converted),
            *itertools.chain(*of_labels),
            *warnings.on_written(written),
            *fitted.findings,
            *profile.findings,
        ]
    )
    prepared_columns = added_columns.prepared_columns(fitted, context)
    return Manifest(
        format_version=FORMAT_VERSION,
        record_format=plan.config.output.format,
        compression=plan.config.output.compression,
        rows=account(prepared.row_counts, counts, written.rows),
        train_split=plan.train,
        splits=splits,
        labels=labels,
        lists_labels=targets.is_list,
        weight=targets.weight,
        features=fitted.stored,
        columns=plan.spellings | plan.added_spellings,
        joins=added_columns.join_entries(plan, prepared.row_counts),
        prepared={name: column.description for name, column in prepared_columns.items()},
        recipes={name: column.recipe for name, column in prepared_columns.items()},
        filled_steps=prepared.row_counts.filled,
        lists_with_gaps=sorted(prepared.row_counts.lists_with_gaps),
        derived=plan.config.derive,
        grouping=_grouping(plan, prepared.row_counts),
        warnings=list(plan.config.checks.warnings(findings)),
        findings=[FindingEntry.of(finding, context.destination.number) for finding in findings],
        requires=fitted.requires,
        baseline=profile.baseline,
        fingerprint=None,
        stages=context.checkpoints.fingerprints,
        run=prepared.run_name(context.destination),
        files={},
    )


def _grouping(plan: Plan, counts: RowCounts) -> dict[str, dict[str, Any]]:
    """Series that all have one step, and no gap, give a served model that step to check."""
    step = counts.spacing.only_step if len(plan.shape.order_columns) == 1 else None
    return {
        key: shape | ({"every": step} if step else {})
        for key, shape in plan.config.grouping.items()
    }


def _split(name: str, plan: Plan, prepared: Prepared, shards: Sequence[Shard]) -> SplitEntry:
    split_shards = [shard for shard in shards if shard.split == name]
    counts, written = prepared.split_counts, Written.merge(shard.written for shard in split_shards)
    targets = plan.config.targets
    classes = {
        label: counts.class_counts(label, name)
        for label in targets.labels
        if counts.has_classes(label)
    }
    return SplitEntry(
        rows=written.rows,
        records=written.records,
        also_in_train=None if name == plan.train else prepared.also_in_train.get(name, 0),
        classes=classes,
        lengths=written.histograms(),
        cut=dict(written.cut) if written.lengths else None,
        shards=list(map(_shard, split_shards)),
    )


def _shard(shard: Shard) -> ShardEntry:
    file, records = shard.file, shard.written.records
    return ShardEntry(path=file.path, records=records, bytes=file.size, sha256=file.sha256)


def _label(label: BoundLabel, plan: Plan, counts: SplitCounts) -> LabelEntry:
    by_class = counts.class_counts(label.name, plan.train) if counts.has_classes(label.name) else {}
    return LabelEntry(feature=label.name, column=label.column.name).weighted(by_class)
