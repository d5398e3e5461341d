"""The lowest hashes of each run's rows, by which later rows can be recognised."""

import json

import numpy as np

from pipeline.output import layout
from pipeline.output.manifest import Manifest
from pipeline.rows.hashing import DistinctSample
from pipeline.runtime import storage

_KEPT_HASHES, _MIN_COMPARED, _MOSTLY_DISTINCT = 512, 3, 0.9


def line(rows: DistinctSample) -> bytes:
    """Returns a run's line in the file `ROW_SAMPLES`."""
    return json.dumps(rows.hashes[:_KEPT_HASHES].tolist()).encode() + b"\n"


def known_share(rows: DistinctSample, output: str, manifest: Manifest) -> float:
    """Estimates the share of some rows that an output has too.

    It is 0 for rows that often repeat among themselves, since those repeat from run to run as well.
    """
    is_comparable = len(rows.hashes) >= _MOSTLY_DISTINCT * rows.counts.sum()
    if not is_comparable or layout.ROW_SAMPLES not in manifest.files:
        return 0
    share = 0.0
    for stored in storage.read(storage.join(output, layout.ROW_SAMPLES)).splitlines():
        kept = np.array(json.loads(stored), np.uint64)
        compared = rows.hashes if len(kept) < _KEPT_HASHES else rows.hashes[rows.hashes <= kept[-1]]
        share += np.isin(compared, kept).mean() if len(compared) >= _MIN_COMPARED else 0
    return min(share, 1)
