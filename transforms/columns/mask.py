"""Segmentation masks, which stay encoded until a model needs their class ids."""

from collections.abc import Mapping
from typing import Any, ClassVar

from transforms.columns.image import EncodedImage, is_deep_png
from transforms.lazy import Tensor, tf


class EncodedMask(EncodedImage):
    """A grey PNG whose levels are class ids."""

    name = "mask"
    default_op: ClassVar = {"op": "mask"}

    def decode(self, stored: Tensor, fitted: Mapping[str, Any]) -> Tensor:
        """Decodes masks, and resizes them to the nearest pixel's id. A missing mask is all 0."""
        shape = self.decoded_shape(fitted)
        if not shape:
            return stored

        def resized(encoded: Tensor) -> Tensor:
            return tf.cond(
                encoded == "",
                lambda: tf.zeros(shape, tf.int32),
                lambda: tf.image.resize(_ids(encoded), shape[:2], "nearest"),
            )

        spec = tf.TensorSpec(shape, tf.int32)
        masks = tf.map_fn(resized, tf.reshape(stored, [-1]), fn_output_signature=spec)
        return tf.reshape(masks, [-1, *stored.shape[1:], *shape])


def _ids(encoded: Tensor) -> Tensor:
    return tf.cond(
        is_deep_png(encoded),
        lambda: tf.cast(tf.io.decode_png(encoded, channels=1, dtype=tf.uint16), tf.int32),
        lambda: tf.cast(tf.io.decode_png(encoded, channels=1), tf.int32),
    )
