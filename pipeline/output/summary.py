"""An output in a few lines."""

import rich.filesize

from pipeline.output.manifest import Manifest

_MAX_WARNINGS = 20


def summary(manifest: Manifest, output: str) -> str:
    """Returns what became of the rows, the size of each split, and the warnings."""
    rows, splits, warnings = manifest.rows, manifest.splits, manifest.warnings
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in rows if outcome != "read")
    lines = [f"Read {rows.read:,} rows: {outcomes}."]
    for name, split in splits.items():
        size = rich.filesize.decimal(split.bytes)
        shards = f"{len(split.shards)} shard{'' if len(split.shards) == 1 else 's'}"
        count = f"{split.records:,}".rjust(len(f"{rows.read:,}"))
        lines.append(f"  {name:{max(map(len, splits))}}  {count} records in {shards}, {size}")
    lines += [f"Mended: {mend}" for mend in manifest.mends[:_MAX_WARNINGS]]
    lines += [f"Warning: {warning}" for warning in warnings[:_MAX_WARNINGS]]
    if len(warnings) > _MAX_WARNINGS:
        lines.append(f"The manifest has {len(warnings) - _MAX_WARNINGS:,} more warnings.")
    lines.append(
        f"The records, the graph (transform_fn/), config.yaml and report.html are in {output}"
    )
    return "\n".join(lines)
