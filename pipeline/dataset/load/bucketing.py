"""Batches records of similar lengths, so that little of a batch is padding."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from transforms.lazy import Tensor, tf

_GROWTH = 1.15
"""The greatest ratio of a bucket's longest record to its shortest."""

Histogram = Sequence[Sequence[int]]


def upper_bounds(histogram: Histogram) -> list[int]:
    """Returns the greatest length in each bucket, among the lengths that the split has.

    The lengths 10, 11, 12 and 20 give the bounds [11, 12, 20].
    """
    bounds: list[int] = []
    shortest = -1.0
    for length, _ in histogram:
        if length > shortest * _GROWTH or not bounds:
            shortest = length
            bounds.append(length)
        bounds[-1] = length
    return bounds


def batches(
    records: Tensor,
    lengths_of: Callable[[Tensor], Mapping[str, Tensor]],
    histograms: Mapping[str, Histogram],
    size_for: Callable[[Tensor], Tensor],
) -> Tensor:
    """Groups serialized records by the bucket of each of their lists. No partial batch is lost.

    Args:
        lengths_of: Gives the lengths of the lists in a batch of records.
        size_for: Gives the batch size for records of up to some length.
    """
    bounds = {
        name: np.array(upper_bounds(histogram), np.int64) for name, histogram in histograms.items()
    }

    def keyed(batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        lengths = lengths_of(batch)
        key, longest = tf.constant(0, tf.int64), tf.constant(1, tf.int64)
        for name, list_bounds in bounds.items():
            bucket = tf.searchsorted(list_bounds, lengths[name], out_type=tf.int64)
            key = key * len(list_bounds) + bucket
            longest = tf.maximum(longest, tf.gather(list_bounds, bucket))
        return batch, key % 2**31, size_for(longest)

    def with_size(_: Tensor, key: Tensor, size: Tensor) -> Tensor:
        """Returns a key that carries the batch size, as `group_by_window` sizes by key."""
        return size * 2**31 + key

    return (
        records.batch(1024)
        .map(keyed, tf.data.AUTOTUNE)
        .unbatch()
        .group_by_window(
            with_size,
            lambda key, window: window.batch(key // 2**31),
            window_size_func=lambda key: key // 2**31,
        )
        .map(lambda batch, *_: batch)
    )
