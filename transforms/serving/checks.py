"""Fails a request with a message."""

from typing import Any

from transforms.lazy import Tensor, tf


def require(values: Any, is_right: Tensor, message: str, shown: Tensor | None = None) -> Any:
    """Returns tensors that cannot be used unless all of `is_right` holds.

    Args:
        shown: Values beside `is_right`. The error ends with the first for which that is false.
    """
    details = [] if shown is None else [tf.boolean_mask(shown, ~is_right)[:1]]
    # `tf.debugging.Assert` would add a conditional, with two functions, for each check.
    check = tf.raw_ops.Assert(condition=tf.reduce_all(is_right), data=[message, *details])
    with tf.control_dependencies([] if tf.executing_eagerly() else [check]):
        return tf.nest.map_structure(tf.identity, values, expand_composites=True)


def items(values: Tensor) -> Tensor:
    """Returns a dense tensor as it is, and the items of a ragged or sparse one."""
    if isinstance(values, tf.SparseTensor):
        return values.values
    return values.flat_values if isinstance(values, tf.RaggedTensor) else values
