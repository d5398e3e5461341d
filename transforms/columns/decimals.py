"""Widens a float32 to the decimal that it was parsed from, in the graph and in NumPy.

A plain cast makes 0.10000000149 of a cell's 0.1, for which `x <= 0.1` would not hold. A decimal of
up to six digits, and most of seven, come back exactly, so a float32 tensor loses nothing of them.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from transforms.lazy import Tensor, tf

_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])
"""The powers of ten that float64 holds exactly."""


def as_written(numbers: Tensor) -> Tensor:
    """Widens a float32 tensor to float64, so that 0.1 stays 0.1."""
    return tf.reshape(_traced()(tf.reshape(numbers, [-1])), tf.shape(numbers))


def parsed_as_written(numbers: NDArray[np.float32]) -> NDArray[np.float64]:
    """The same as `as_written`, in NumPy."""
    result = wide = numbers.astype(np.float64)
    with np.errstate(all="ignore"):
        exponent = np.floor(np.log10(np.abs(wide)))
        places = 6 - np.where(exponent > -16, np.minimum(exponent, 26), -16).astype(np.int64)
        for tried_places in places, places - 1:
            scale = _POWERS_OF_TEN[np.abs(tried_places)]
            decimal = np.where(
                tried_places > 0, np.rint(wide * scale) / scale, np.rint(wide / scale) * scale
            )
            result = np.where(decimal.astype(np.float32) == numbers, decimal, result)
    return result


def _of_vector(numbers: Tensor) -> Tensor:
    wide, unity = tf.cast(numbers, tf.float64), tf.constant(1, tf.float64)
    # The logarithm may be off by one only at a power of ten, which any number of digits can spell.
    exponent = tf.floor(tf.math.log(tf.abs(wide)) * math.log10(math.e))
    places = 6 - tf.cast(tf.where(exponent > -16, tf.minimum(exponent, 26), -16), tf.int32)
    result = wide
    for tried_places in places, places - 1:
        scale = tf.gather(_POWERS_OF_TEN, tf.abs(tried_places))
        up, down = (
            tf.where(tried_places > 0, scale, unity),
            tf.where(tried_places > 0, unity, scale),
        )
        # Grappler would turn a plain division into a product, which rounds otherwise.
        decimal = tf.math.divide_no_nan(tf.math.rint(wide * up / down) * down, up)
        result = tf.where(tf.cast(decimal, tf.float32) == numbers, decimal, result)
    return result


@functools.cache
def _traced() -> Callable[[Tensor], Tensor]:
    """Returns `_of_vector` as a `tf.function`, which is traced and saved once for all columns."""
    return tf.function(_of_vector, [tf.TensorSpec([None], tf.float32)], autograph=False)
