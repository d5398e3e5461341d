"""Images, which stay encoded until a model needs their pixels."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from transforms.columns.base import Constant
from transforms.columns.string import String
from transforms.lazy import Tensor, tf

_PNG_START, _PNG_DEPTH_OFFSET = b"\x89PNG", 24
_JPEG_START = b"\xff\xd8\xff"

MAX_PIXELS = 2**27
Size = tuple[int, int]


class EncodedImage(String):
    """The bytes of an image file. Loading and serving decode them with the same code."""

    name = "image"
    parser = "bytes"
    default_op: ClassVar = {"op": "image"}
    is_encoded = True

    def constant(self, given: Constant, zone: str | None = None) -> Constant:
        raise ValueError("an image has no `fill`")

    def decode(self, stored: Tensor, fitted: Mapping[str, Any]) -> Tensor:
        """Decodes, resizes and scales images, if an op gave a size. A missing image is black."""
        if not self.decoded_shape(fitted):
            return stored
        *size, channels = fitted["pixels"]
        low, high = fitted["range"]

        def resized(encoded: Tensor) -> Tensor:
            return tf.cond(
                encoded == "",
                lambda: tf.zeros([*size, 3]),
                lambda: tf.image.resize(_levels(encoded), size, antialias=True),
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


def size_of(encoded: bytes) -> Size | None:
    """Returns an image's width and height, or None if TensorFlow cannot decode it."""
    try:
        height, width, _ = rgb(encoded).shape
    except tf.errors.OpError:
        return None
    return width, height


def jpeg_sizes(files: Iterable[bytes]) -> dict[bytes, Size]:
    """Returns the sizes of the JPEGs among some files, or nothing unless all of those decode.

    One call checks them all without the GIL, which takes half the time of `size_of` on each.
    """
    jpegs = [content for content in files if content.startswith(_JPEG_START)]
    try:
        shapes = _jpeg_shapes()(tf.constant(jpegs)).numpy().tolist() if jpegs else []
    except tf.errors.OpError:
        return {}
    return {jpeg: (width, height) for jpeg, (height, width, _) in zip(jpegs, shapes, strict=True)}


@functools.cache
def _jpeg_shapes() -> Callable[[Tensor], Tensor]:
    def shape(encoded: Tensor) -> Tensor:
        found = tf.io.extract_jpeg_shape(encoded, tf.int64)
        with tf.control_dependencies(
            [tf.debugging.Assert(found[0] * found[1] <= MAX_PIXELS, [found])]
        ):
            thumbnail = tf.io.decode_jpeg(encoded, channels=1, ratio=8)  # It reads the whole file.
        with tf.control_dependencies([tf.debugging.Assert(tf.size(thumbnail) > 0, [found])]):
            return tf.identity(found)

    def shapes(jpegs: Tensor) -> Tensor:
        return tf.map_fn(shape, jpegs, fn_output_signature=tf.int64)

    return tf.function(shapes, autograph=False).get_concrete_function(
        tf.TensorSpec([None], tf.string)
    )


def is_deep_png(encoded: Tensor) -> Tensor:
    """Whether an image is a PNG of 16 bits."""
    padded = tf.strings.substr(encoded, 0, _PNG_DEPTH_OFFSET + 1) + " " * _PNG_DEPTH_OFFSET
    is_png = tf.strings.substr(padded, 0, len(_PNG_START)) == _PNG_START
    return is_png & (tf.strings.substr(padded, _PNG_DEPTH_OFFSET, 1) == b"\x10")


def _levels(encoded: Tensor) -> Tensor:
    """The same as `rgb`, as floats from 0 to 255, so that a 16-bit PNG keeps its precision."""
    return tf.cond(
        is_deep_png(encoded),
        lambda: tf.cast(tf.io.decode_png(encoded, channels=3, dtype=tf.uint16), tf.float32) / 257,
        lambda: tf.cast(rgb(encoded), tf.float32),
    )
