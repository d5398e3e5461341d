"""Extends an append's samples with records that the output already has."""

import itertools
from collections.abc import Sequence

import numpy as np

from pipeline.output import browsing
from pipeline.output.manifest import Manifest, ShardEntry, by_append
from pipeline.runtime import storage
from pipeline.write.report.sample import ROWS, Samples, SplitSample
from transforms.columns import arrays
from transforms.columns.tensors import Lists, Values, to_numpy
from transforms.lazy import tf

_MAX_BYTES = 2**25


def with_earlier(
    samples: Samples, added: dict[str, int], earlier: Manifest, output: str
) -> Samples:
    """Returns samples whose features mix old and new records, in proportion to their counts.

    The raw columns are still those of the new rows alone.

    Args:
        added: How many records the append has for each split.
    """
    widened = dict(samples)
    for name, split in earlier.splits.items():
        if not split.records:
            continue
        wanted = min(ROWS, max(_MAX_BYTES * split.records // split.bytes, 1))
        share = min(wanted / (split.records + added.get(name, 0)), 1)
        records = [
            record for run in by_append(split.shards) for record in _first(run, share, output)
        ]
        parsed = earlier.encoding.parse(tf.constant(records), earlier.features)
        features = {feature: to_numpy(parsed[feature]) for feature in earlier.features}
        if new := samples.get(name):
            count = round(added[name] * share)
            features = {
                feature: _joined(values, new.features[feature][:count])
                for feature, values in features.items()
            }
        widened[name] = (
            SplitSample(new.rows, new.columns, features) if new else SplitSample(0, {}, features)
        )
    return widened


def _first(shards: Sequence[ShardEntry], share: float, output: str) -> list[bytes]:
    """Returns the first `share` of the records in one run's shards.

    Those shards were shuffled together, so their first records are a uniform sample.
    """
    count = max(round(share * sum(shard.records for shard in shards)), 1)
    paths = [storage.join(output, shard.path) for shard in shards]
    return list(itertools.islice(browsing.serialized(paths), count))


def _joined(first: Values, second: Values) -> Values:
    if isinstance(first, Lists) and isinstance(second, Lists):
        lengths = np.concatenate([first.lengths, second.lengths])
        return Lists(_joined(first.items, second.items), arrays.bounds_of(lengths))
    return np.concatenate([np.asarray(first), np.asarray(second)])
