"""Images, which stay encoded until a model needs their pixels."""

from collections.abc import Mapping
from typing import Any, ClassVar

from transforms.column_types.base import Constant
from transforms.column_types.string import String
from transforms.lazy import Tensor, tf


class Image(String):
    """The bytes of an image file. Loading and serving decode them with the same code."""

    name = "image"
    parser = "bytes"
    default_op: ClassVar = {"op": "image"}
    is_encoded = True

    def constant(self, given: Constant) -> Constant:
        raise ValueError("an image has no `fill`")

    def fault_in(self, content: bytes) -> str | None:
        try:
            rgb(content)
        except tf.errors.OpError:
            return "is an image that does not decode"
        return None

    def decode(self, stored: Tensor, fitted: Mapping[str, Any]) -> Tensor:
        """Decodes, resizes and scales images, unless no op gave a size. A missing one is black."""
        if not self.decoded_shape(fitted):
            return stored
        *size, channels = fitted["pixels"]
        low, high = fitted["range"]

        def resized(one: Tensor) -> Tensor:
            return tf.cond(
                one == "",
                lambda: tf.zeros([*size, 3]),
                lambda: tf.image.resize(rgb(one), size, antialias=True),
            )

        spec = tf.TensorSpec([*size, 3], tf.float32)
        images = tf.map_fn(resized, tf.reshape(stored, [-1]), fn_output_signature=spec)
        if channels == 1:
            images = tf.image.rgb_to_grayscale(images)
        images = low + tf.clip_by_value(images / 255, 0, 1) * (high - low)
        return tf.reshape(images, [-1, *stored.shape[1:], *size, channels])

    def decoded_shape(self, fitted: Mapping[str, Any]) -> list[int]:
        return list(fitted.get("pixels", ()))


def rgb(encoded: Tensor) -> Tensor:
    """Returns the pixels of one image, or of its first frame if it has several."""
    return tf.io.decode_image(encoded, channels=3, expand_animations=False)
