"""Orders that depend only on an epoch's seed.

The shuffles of tf.data also depend on the global seed, which may differ between workers, and on a
count of iterations, which a checkpoint does not restore.
"""

from collections.abc import Sequence

from transforms.lazy import Tensor, tf

_CHOICES_AT_ONCE = 1024
_MIXING, _BLOCKS = 2**32, 2**33
"""The first of the counters that tell apart the draws from one seed."""


def epoch_seeds(seed: int) -> Tensor:
    """Returns an endless dataset of seeds, which are others each time that it is iterated."""
    spec = tf.TensorSpec([], tf.int64)
    seeds = tf.raw_ops.RandomDatasetV2(
        seed=tf.constant(seed, tf.int64),
        seed2=tf.constant(1, tf.int64),  # With two zeros, TensorFlow would draw a seed.
        seed_generator=tf.raw_ops.DummySeedGenerator(),
        rerandomize_each_iteration=True,
        output_types=[spec.dtype],
        output_shapes=[spec.shape],
    )
    return tf.data.experimental.from_variant(seeds, spec)


def permuted(values: Tensor, seed: Tensor, counter: Tensor | int) -> Tensor:
    """Returns a tensor, or a nest of them, with the first axis in a random order."""
    rows = tf.range(tf.shape(tf.nest.flatten(values)[0])[0])
    order = tf.random.experimental.stateless_shuffle(rows, _pair(seed, counter), alg="philox")
    return tf.nest.map_structure(lambda part: tf.gather(part, order), values)


def within_blocks(dataset: Tensor, size: int, seed: Tensor) -> Tensor:
    """Shuffles each run of `size` elements."""
    blocks = dataset.batch(size).enumerate(_BLOCKS)
    return blocks.map(lambda counter, block: permuted(block, seed, counter)).unbatch()


def mixed(streams: Sequence[Tensor], weights: Sequence[int], seed: Tensor) -> Tensor:
    """Draws each next element from one of several datasets, until all have ended."""
    if len(streams) == 1:
        return streams[0]
    logits = tf.math.log(tf.constant([weights], tf.float64) + 1)

    def draw(counter: Tensor) -> Tensor:
        return tf.random.stateless_categorical(logits, _CHOICES_AT_ONCE, _pair(seed, counter))[0]

    choices = tf.data.Dataset.counter(_MIXING).map(draw).unbatch()
    return tf.data.Dataset.choose_from_datasets(list(streams), choices, stop_on_empty_dataset=False)


def _pair(seed: Tensor, counter: Tensor | int) -> Tensor:
    return tf.stack([seed, tf.cast(counter, tf.int64)])
