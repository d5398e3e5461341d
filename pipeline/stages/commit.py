"""Checks that every row is accounted for, and publishes the output."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from pipeline import storage
from pipeline.config import rendering
from pipeline.errors import DataError
from pipeline.output import layout, swap, tfds
from pipeline.output.manifest import FORMAT_VERSION, Manifest
from pipeline.output.staging import StagedFile
from pipeline.plan import Plan
from pipeline.profile import report
from pipeline.stages import cautions
from pipeline.stages.census import Census
from pipeline.stages.context import Context
from pipeline.stages.graph import Graph
from pipeline.stages.lengths import Lengths
from pipeline.stages.profile import Profile
from pipeline.stages.tally import Tally
from pipeline.stages.write import Shard


def commit(
    tally: Tally,
    context: Context,
    census: Census,
    overlap: dict[str, int],
    graph: Graph,
    serving: list[StagedFile],
    profile: Profile,
    shards: Iterable[Shard],
) -> Manifest:
    staging, plan = context.staging, context.plan
    if published := swap.published(staging):
        return published
    shards = sorted(shards, key=lambda shard: shard.file.path)
    manifest: Manifest = {
        "format_version": FORMAT_VERSION,
        "record_format": plan.config.output.format,
        "compression": plan.config.output.compression,
        "rows": account(tally, census, shards),
        "train_split": plan.train,
        "splits": _splits(plan, census, overlap, shards),
        "label": _label(plan, census),
        "features": graph.stored,
        "warnings": [
            *context.warnings,
            *tally.warnings,
            *cautions.on_rows(plan, tally, census, overlap),
            *cautions.on_classes(plan, census, graph),
            *cautions.on_cuts(shards),
            *graph.warnings,
            *profile.warnings,
        ],
        "requires": graph.requires,
        "baseline": profile.baseline,
        "fingerprint": staging.fingerprint,
        "run": staging.run,
    }
    texts = {
        layout.CONFIG: rendering.render(plan.config).encode(),
        layout.REPORT: report.render(
            manifest, staging.output, profile.cards, profile.rows, tally.examples
        ),
        **tfds.files(manifest),
    }
    files = [*itertools.starmap(staging.put, texts.items()), *graph.files, *serving, *tally.files]
    files.sort(key=lambda file: file.path)
    manifest["files"] = {file.path: {"bytes": file.size, "sha256": file.sha256} for file in files}
    swap.publish(staging, manifest, [*files, *(shard.file for shard in shards)])
    storage.delete_tree(context.spool.folder)
    return manifest


def account(tally: Tally, census: Census, shards: Sequence[Shard]) -> dict[str, int]:
    """Returns what became of the rows, or raises if any is unaccounted for."""
    written = sum(shard.rows for shard in shards)
    rows = {fate: tally.rows[fate] for fate in ("rejected", "filtered", "duplicates")}
    if tally.rows["read"] != written + sum(rows.values()) or written != census.rows.total():
        raise DataError(
            f"The rows do not add up, so nothing was published: {tally.rows['read']:,} read,"
            f" {written:,} written, {rows}. Please report this as a bug."
        )
    return {"read": tally.rows["read"], "written": written, **rows}


def _splits(
    plan: Plan, census: Census, overlap: dict[str, int], shards: Sequence[Shard]
) -> dict[str, Any]:
    splits = {}
    for name in dict.fromkeys([*plan.expected_splits, *sorted(census.rows)]):
        own = [shard for shard in shards if shard.split == name]
        lengths = Lengths.merge(shard.lengths for shard in own)
        splits[name] = {
            "rows": census.rows[name],
            "records": sum(shard.records for shard in own),
            **({} if name == plan.train else {"also_in_train": overlap.get(name, 0)}),
            **({"classes": census.class_counts(name)} if census.has_classes else {}),
            **(
                {"lengths": lengths.histograms(), "cut": dict(lengths.cut)}
                if lengths.counts
                else {}
            ),
            "shards": [
                {
                    "path": shard.file.path,
                    "records": shard.records,
                    "bytes": shard.file.size,
                    "sha256": shard.file.sha256,
                }
                for shard in own
            ],
        }
    return splits


def _label(plan: Plan, census: Census) -> dict[str, Any] | None:
    if not plan.label:
        return None
    label: dict[str, Any] = {"feature": plan.label.name, "column": plan.label.column.name}
    if census.has_classes and census.rows[plan.train]:
        counts = census.class_counts(plan.train)
        even = sum(counts.values()) / len(counts)
        label["class_weights"] = {name: even / rows for name, rows in counts.items()}
    return label
