"""Notes on an append that is unlike the output's earlier runs: very small, or sent before."""

import statistics
from collections import Counter
from collections.abc import Iterator

from pipeline.messages.findings import Finding
from pipeline.output import row_samples
from pipeline.output.manifest import Manifest
from pipeline.rows.hashing import DistinctSample

_FEW = 0.1


def few_rows(earlier: Manifest, records: int) -> Iterator[Finding]:
    """Yields a note if an append has far fewer records than the output's runs usually had."""
    by_run: Counter[int] = Counter()
    for shard in (shard for split in earlier.splits.values() for shard in split.shards):
        by_run[shard.append] += shard.records
    usual = statistics.median_low(by_run.values() or [0])
    if records < _FEW * usual:
        message = f"There are {records:,} new records, where a run has usually had {usual:,}."
        yield Finding("few_rows", message, counts={"rows": records})


def repeated_rows(earlier: Manifest, output: str, rows: DistinctSample) -> Iterator[Finding]:
    """Yields a note if most new rows are in the output already."""
    if (share := row_samples.known_share(rows, output, earlier)) > 0.5:
        yield Finding(
            "repeated_rows",
            f"About {share:.0%} of the new rows are in the output already. An output that is built"
            " with `dedupe` drops such rows.",
        )
