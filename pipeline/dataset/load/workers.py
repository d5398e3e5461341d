"""Gives all training workers equally many batches, as synchronous training needs.

A batch is divided where one is short. Only if it has too few records for that is one repeated.
"""

from transforms.lazy import Tensor, tf


def with_more_batches(batches: Tensor, more: int) -> Tensor:
    """Divides the first of some batches of records into `more` + 1."""

    def divided(number: Tensor, batch: Tensor) -> Tensor:
        count = tf.where(number == 0, tf.constant(more + 1, tf.int64), 1)
        return tf.data.Dataset.range(count).map(lambda index: _slice(batch, index, count))

    return batches.enumerate().flat_map(divided) if more else batches


def own_batches(batches: Tensor, worker: tuple[int, int]) -> Tensor:
    """Takes one worker's turns among the batches of records that all workers see."""
    index, workers = worker

    def own(turn: Tensor) -> Tensor:
        count = turn.nrows()
        sharing = (workers - index % count + count - 1) // count
        return _slice(turn[index % count], index // count, sharing)

    return batches.ragged_batch(workers).map(own) if workers > 1 else batches


def own_rows(rows: Tensor, batch_size: int, worker: tuple[int, int]) -> Tensor:
    """Takes one worker's batches of the dense rows that all workers see."""
    index, workers = worker

    def own(*batch: Tensor) -> Tensor:
        sliced = tf.nest.map_structure(lambda values: _slice(values, index, workers), batch)
        return sliced if len(sliced) > 1 else sliced[0]

    return rows.batch(batch_size * workers).map(own) if workers > 1 else rows.batch(batch_size)


def _slice(batch: Tensor, index: Tensor | int, count: Tensor | int) -> Tensor:
    size = tf.shape(batch, tf.int64)[0]
    start = index * size // count
    return batch[start : tf.maximum((index + 1) * size // count, start + 1)]
