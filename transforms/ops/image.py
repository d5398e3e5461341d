"""The op that stores an image encoded, and the code that makes pixels of it wherever it is used."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pydantic

from transforms.fitting import Fitted, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import Op


class Image(Op):
    """Stores the file's bytes, with its height and width. The options concern `pixels`."""

    takes = ("image",)
    extras = ("height", "width")

    size: tuple[pydantic.PositiveInt, pydantic.PositiveInt] = (224, 224)
    channels: Literal[1, 3] = 3
    range: tuple[float, float] = (0, 1)

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        return {"pixels": [*self.size, self.channels], "range": list(self.range)}

    def apply(self, values: Tensor, fitted: Fitted) -> Tensor:
        return tf.identity(values)

    def describe(self, values: Tensor) -> Sequence[Tensor]:
        sizes = tf.map_fn(_size, values, fn_output_signature=tf.TensorSpec([2], tf.int32))
        return tf.unstack(tf.cast(sizes, tf.int64), axis=1)


def decode(encoded: Tensor) -> Tensor:
    """Returns RGB bytes, of the first frame if there are several."""
    return tf.io.decode_image(encoded, channels=3, expand_animations=False)


def pixels(encoded: Tensor, fitted: Mapping[str, Any]) -> Tensor:
    """Decodes, resizes and scales a tensor of images. A missing one is black."""
    (*size, channels), (low, high) = fitted["pixels"], fitted["range"]

    def resized(one: Tensor) -> Tensor:
        return tf.cond(
            one == "",
            lambda: tf.zeros([*size, 3]),
            lambda: tf.image.resize(decode(one), size, antialias=True),
        )

    spec = tf.TensorSpec([*size, 3], tf.float32)
    images = tf.map_fn(resized, tf.reshape(encoded, [-1]), fn_output_signature=spec)
    if channels == 1:
        images = tf.image.rgb_to_grayscale(images)
    images = low + tf.clip_by_value(images / 255, 0, 1) * (high - low)
    return tf.reshape(images, [-1, *encoded.shape[1:], *size, channels])


def _size(encoded: Tensor) -> Tensor:
    cases = [
        (encoded == "", lambda: tf.zeros([2], tf.int32)),
        (tf.io.is_jpeg(encoded), lambda: tf.io.extract_jpeg_shape(encoded)[:2]),
    ]
    return tf.case(cases, lambda: tf.shape(decode(encoded))[:2])
