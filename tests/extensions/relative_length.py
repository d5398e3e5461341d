from collections.abc import Sequence
from typing import Any

import pyarrow.compute as pc

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import Op
from transforms.summaries.base import Summary, TrainValues


class Longest(Summary[int]):
    """The characters of the longest string."""

    def start(self) -> int:
        return 0

    def add(self, state: int, train: TrainValues) -> int:
        return max(state, pc.max(pc.utf8_length(train.values)).as_py() or 0)

    def merge(self, states: Sequence[int]) -> int:
        return max(states)


class RelativeLength(Op):
    """Gives a string's length as a share of train's longest.

    Attributes:
        scale: What to multiply that by.
    """

    takes = ("string",)
    gives = "float"

    scale: float = 1

    @property
    def summary(self) -> Longest:
        return Longest()

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        return {"longest": max(fitting.summary, 1)}

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        lengths = tf.cast(tf.strings.length(values, unit="UTF8_CHAR"), tf.float64)
        return lengths / fitted["longest"] * self.scale
