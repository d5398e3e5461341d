"""Checks that every row is accounted for, and publishes the output."""

import itertools
from collections.abc import Sequence
from typing import Any

from pipeline.checks.stage import Checked
from pipeline.config import rendering
from pipeline.context import Context
from pipeline.errors import DataError
from pipeline.findings import Finding
from pipeline.fit.result import Fitted
from pipeline.output import freshness, input_files, layout, tfds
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
from pipeline.output.publishing import swap
from pipeline.output.publishing.staging import StagedFile, Staging
from pipeline.planning import appending, fingerprints
from pipeline.planning.plan import Label, Plan
from pipeline.planning.precision import wide_columns
from pipeline.prepare.result import Prepared
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.splitting.split_counts import SplitCounts
from pipeline.report import page
from pipeline.runtime import storage
from pipeline.write import added_columns, appended, warnings
from pipeline.write.profile import Profile
from pipeline.write.shards import Shard
from pipeline.write.written import Written


def commit(
    shards: Sequence[Shard],
    context: Context,
    prepared: Prepared,
    checked: Checked,
    fitted: Fitted,
    serving: list[StagedFile],
    profile: Profile,
    read_files: Sequence[InputFile],
) -> dict[str, Any]:
    """Writes the last files and swaps the output in. Returns what its manifest holds."""
    context, staging = context.with_precision(fitted.precision), context.staging
    # A classic template has no launcher to tell it that the output is up to date, or is stale.
    manifest = swap.published(staging, _run_name(context, prepared)) or freshness.up_to_date(
        staging
    )
    if not manifest:
        shards = sorted(shards, key=lambda shard: shard.file.path)
        manifest, config = (
            _manifest(context, prepared, checked, fitted, profile, shards),
            context.plan.config,
        )
        linked = [*prepared.row_counts.linked_files, *fitted.linked_files]
        lists = {layout.LINKED_FILES: b"".join(blob.read() for blob in linked)} if linked else {}
        files = [*prepared.row_counts.files, *serving]
        if staging.append:
            earlier = swap.appended_to(staging)
            manifest = appended.merged(earlier, manifest)
            config = appending.config_after(config, staging.output)
            lists = appended.lists_after(earlier, lists, staging.output)
        else:
            files += [*fitted.files, staging.put(layout.BUILD_ID, manifest.run.encode())]
        rejects = prepared.row_counts.examples
        texts = {
            layout.CONFIG: rendering.render(config).encode(),
            layout.REPORT: page.render(
                manifest, staging.output, profile.cards, profile.rows, rejects
            ),
            layout.INPUT_FILES: input_files.lines(read_files, staging.output),
            **tfds.files(manifest),
            **lists,
        }
        files += itertools.starmap(staging.put, texts.items())
        manifest = _publish(manifest, files, shards, staging)
    storage.delete_tree(context.scratch.folder)
    storage.delete_tree(staging.folder)
    return manifest.as_dict()


def _publish(
    manifest: Manifest, files: Sequence[StagedFile], shards: Sequence[Shard], staging: Staging
) -> Manifest:
    # Readers notice a new output by its id, so that moves into place before all else.
    files = sorted(files, key=lambda file: (file.path != layout.BUILD_ID, file.path))
    entries = {file.path: FileEntry(bytes=file.size, sha256=file.sha256) for file in files}
    manifest = manifest.model_copy(update={"files": manifest.files | entries})
    return swap.publish(staging, manifest, [*files, *(shard.file for shard in shards)])


def account(rows: RowCounts, splits: SplitCounts, written: int) -> RowAccount:
    """Returns what became of the rows, or raises if any is unaccounted for."""
    found = RowAccount(
        read=rows.read,
        written=written,
        rejected=rows.rejected,
        filtered=rows.filtered,
        duplicates=rows.duplicates,
    )
    if not found.adds_up or written != splits.rows.total():
        raise DataError(
            f"The rows do not add up, so nothing was published: {found}. Please report this as a"
            " bug."
        )
    return found


def _run_name(context: Context, prepared: Prepared) -> str:
    return f"{context.staging.run}.{prepared.execution}"


def _manifest(
    context: Context,
    prepared: Prepared,
    checked: Checked,
    fitted: Fitted,
    profile: Profile,
    shards: Sequence[Shard],
) -> Manifest:
    plan, counts = context.plan, prepared.split_counts
    written = Written.merge(shard.written for shard in shards)
    names = dict.fromkeys([*plan.expected_splits, *sorted({*counts.rows, *prepared.also_in_train})])
    targets, labels = plan.config.targets, [_label(one, plan, counts) for one in plan.labels]
    splits = {name: _split(name, plan, prepared, shards) for name in names}
    findings, requested = [*checked.findings, *fitted.findings], context.staging.fingerprint
    fingerprint = requested and fingerprints.for_wide_columns(requested, wide_columns(plan.config))
    first_fingerprint = context.staging.first_fingerprint or requested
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
        prepared=added_columns.prepared_columns(fitted, context),
        derived=plan.config.derive,
        grouping=plan.config.grouping,
        warnings=[
            *(f"{finding.message} That is allowed as {finding.code}." for finding in findings),
            *context.warnings,
            *prepared.row_counts.warnings,
            *warnings.on_rejects(prepared.row_counts),
            *(() if context.staging.append else warnings.on_splits(plan, prepared)),
            *(() if context.staging.append else warnings.on_overlap(splits, plan.train)),
            *added_columns.unmatched_warnings(plan, prepared.row_counts),
            *warnings.on_images(prepared.row_counts.converted),
            *(
                text
                for one in targets.labels
                for text in warnings.on_classes(one, plan, counts, fitted)
            ),
            *warnings.on_written(written),
            *fitted.warnings,
            *profile.warnings,
        ],
        findings=list(map(_finding, findings)),
        requires=fitted.requires,
        baseline=profile.baseline,
        fingerprint=fingerprint,
        first_fingerprint=None if first_fingerprint == fingerprint else first_fingerprint,
        stages=context.fingerprints,
        run=_run_name(context, prepared),
        built_by_append=context.staging.starts_appends,
        files={},
    )


def _split(name: str, plan: Plan, prepared: Prepared, shards: Sequence[Shard]) -> SplitEntry:
    own = [shard for shard in shards if shard.split == name]
    counts, written = prepared.split_counts, Written.merge(shard.written for shard in own)
    targets = plan.config.targets
    classes = {
        one: counts.class_counts(one, name) for one in targets.labels if counts.has_classes(one)
    }
    return SplitEntry(
        rows=counts.rows[name],
        records=written.records,
        also_in_train=None if name == plan.train else prepared.also_in_train.get(name, 0),
        classes=classes,
        lengths=written.histograms(),
        cut=dict(written.cut) if written.lengths else None,
        shards=list(map(_shard, own)),
    )


def _finding(finding: Finding) -> FindingEntry:
    columns = list(finding.columns)
    return FindingEntry(
        code=finding.code, message=finding.message, columns=columns, counts=finding.counts
    )


def _shard(shard: Shard) -> ShardEntry:
    file, records = shard.file, shard.written.records
    return ShardEntry(path=file.path, records=records, bytes=file.size, sha256=file.sha256)


def _label(label: Label, plan: Plan, counts: SplitCounts) -> LabelEntry:
    by_class = counts.class_counts(label.name, plan.train) if counts.has_classes(label.name) else {}
    return LabelEntry(feature=label.name, column=label.column.name).weighted(by_class)
