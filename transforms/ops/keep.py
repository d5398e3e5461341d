"""The op that stores a column as it is."""

from transforms.fitting import Fitted
from transforms.lazy import Tensor, tf
from transforms.ops.base import NUMBERS, Op


class Keep(Op):
    """Stores the raw tensor, with strings cleaned and missing values filled if asked."""

    takes = (*NUMBERS, "string", "float64", "image")

    def apply(self, values: Tensor, fitted: Fitted) -> Tensor:
        return tf.identity(values)

    def invert(self, values: Tensor, fitted: Fitted) -> Tensor:
        return values
