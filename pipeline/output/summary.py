"""An output in a few lines."""

from collections.abc import Iterable, Sequence

import rich.filesize

from pipeline.output.manifest import FindingEntry, Manifest

_MAX_WARNINGS = 20


def summary(manifest: Manifest, output: str) -> str:
    """Returns what became of the rows, the size of each split, and the warnings."""
    rows, splits = manifest.rows, manifest.splits
    lines = [rows.described()]
    for name, split in splits.items():
        size = rich.filesize.decimal(split.bytes)
        shards = f"{len(split.shards)} shard{'' if len(split.shards) == 1 else 's'}"
        count = f"{split.records:,}".rjust(len(f"{rows.read:,}"))
        lines.append(f"  {name:{max(map(len, splits))}}  {count} records in {shards}, {size}")
    of_this_run = (finding for finding in manifest.findings if finding.append == manifest.appends)
    lines += remarks(of_this_run, manifest.warnings)
    lines.append(
        f"The records, the graph (transform_fn/), config.yaml and report.html are in {output}"
    )
    return "\n".join(lines)


def remarks(findings: Iterable[FindingEntry], warnings: Sequence[str]) -> list[str]:
    """Returns a line for each of the first mends among the findings, and of the first warnings."""
    mends = [finding.message for finding in findings if finding.outcome == "mend"]
    lines = [f"Mended: {mend}" for mend in mends[:_MAX_WARNINGS]]
    lines += [f"Warning: {warning}" for warning in warnings[:_MAX_WARNINGS]]
    if len(warnings) > _MAX_WARNINGS:
        lines.append(f"The manifest has {len(warnings) - _MAX_WARNINGS:,} more warnings.")
    return lines
