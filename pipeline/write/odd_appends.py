"""Notes on an append that is unlike the output's earlier runs: very small, or sent before."""

import json
import statistics
from collections import Counter
from collections.abc import Iterator

import numpy as np

from pipeline.messages.findings import Finding
from pipeline.output import layout
from pipeline.output.manifest import Manifest
from pipeline.rows.hashing import DistinctSample
from pipeline.runtime import storage

_KEPT_HASHES, _MIN_COMPARED = 512, 3
_FEW, _MOSTLY_DISTINCT = 0.1, 0.9


def sample_line(rows: DistinctSample) -> bytes:
    """Returns a run's line in the file `ROW_SAMPLES`."""
    return json.dumps(rows.hashes[:_KEPT_HASHES].tolist()).encode() + b"\n"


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
    """Yields a note if most new rows are in the output, judging by the lowest hashes of each run.

    Rows that often repeat among themselves are expected to repeat from run to run.
    """
    is_comparable = len(rows.hashes) >= _MOSTLY_DISTINCT * rows.counts.sum()
    if not is_comparable or layout.ROW_SAMPLES not in earlier.files:
        return
    share = 0.0
    for line in storage.read(storage.join(output, layout.ROW_SAMPLES)).splitlines():
        kept = np.array(json.loads(line), np.uint64)
        compared = (
            rows.hashes[rows.hashes <= kept[-1]] if len(kept) == _KEPT_HASHES else rows.hashes
        )
        share += np.isin(compared, kept).mean() if len(compared) >= _MIN_COMPARED else 0
    if share > 0.5:
        yield Finding(
            "repeated_rows",
            f"About {min(share, 1):.0%} of the new rows are in the output already. An output that"
            " is built with `dedupe` drops such rows.",
        )
