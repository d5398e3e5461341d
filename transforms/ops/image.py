"""The op that stores an image encoded, with its height and width."""

from collections.abc import Sequence
from typing import Any, Literal

import pydantic

from transforms.columns.image import rgb
from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import RowContext
from transforms.ops.interfaces import Resizing


class Image(Resizing):
    """Stores an image's encoded bytes, which are decoded when they are loaded or served.

    Attributes:
        size: The height and the width to resize it to, with no cropping.
        channels: 3 gives colour, and 1 gives grey.
        range: The values of black and of white.
        size_keys: What the features of its own height and width have after its name. One with a
            slash is a whole name.
    """

    takes = ("image",)

    size: tuple[pydantic.PositiveInt, pydantic.PositiveInt] = (224, 224)
    channels: Literal[1, 3] = 3
    range: tuple[float, float] = (0, 1)
    size_keys: tuple[str, str] = ("height", "width")

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        return {"pixels": [*self.size, self.channels], "range": list(self.range)}

    def output_type(self, taken: str) -> str:
        return taken

    @property
    def extras(self) -> tuple[str, ...]:
        return self.size_keys

    def outputs(self, values: Tensor, rows: RowContext, fitted: FittedValues) -> Sequence[Tensor]:
        sizes = tf.map_fn(_size, values, fn_output_signature=tf.TensorSpec([2], tf.int32))
        return [tf.identity(values), *tf.unstack(tf.cast(sizes, tf.int64), axis=1)]


def _size(encoded: Tensor) -> Tensor:
    cases = [
        (encoded == "", lambda: tf.zeros([2], tf.int32)),
        (tf.io.is_jpeg(encoded), lambda: tf.io.extract_jpeg_shape(encoded)[:2]),
    ]
    return tf.case(cases, lambda: tf.shape(rgb(encoded))[:2])
