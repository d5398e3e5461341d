"""The op that stores a segmentation mask."""

from typing import Any

import pydantic

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import Resizing


class Mask(Resizing):
    """Stores a mask as a grey PNG, which is loaded as class ids in the shape [height, width, 1].

    Attributes:
        size: The height and the width to resize it to. By default they are those of the image.
    """

    takes = ("mask",)
    gives = "mask"

    size: tuple[pydantic.PositiveInt, pydantic.PositiveInt] = (224, 224)

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        return {"pixels": [*self.size, 1]}

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return tf.identity(values)

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        """Returns each pixel's likeliest id, if there is a score for each class."""
        return tf.argmax(values, axis=-1)[..., None] if values.shape[-1] > 1 else values
