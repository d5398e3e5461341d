"""What every op has: options, a summary that it needs, a fit, and a TensorFlow form."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from transforms.fitting import Fitted, Fitting
from transforms.lazy import Tensor, tf
from transforms.options import Options

Need = Literal["moments", "quantiles", "counts"]

NUMBERS = ("float", "int", "bool", "timestamp")
CATEGORIES: tuple[str, ...] = ("string", "int", "bool")

FEATURE_OPTIONS = frozenset({"column", "fill", "flag_missing", "by_channel"})
"""Options that any one op of a chain may carry for the whole feature."""


class Op(Options):
    """One step of a feature.

    Attributes:
        takes: The kinds of value that the op accepts: column types, or "ids".
        gives: The kind that it hands to the next op. No op takes "final".
        on_lists: Whether it works on each item of a list, on the list as a whole, or not at all.
        extras: The suffixes of the further features that `describe` gives.
    """

    takes: ClassVar[tuple[str, ...]]
    gives: ClassVar[str] = "final"
    on_lists: ClassVar[Literal["items", "whole", "never"]] = "items"
    extras: ClassVar[tuple[str, ...]] = ()

    op: str
    column: str | None = None
    fill: bool | int | float | str | None = None
    flag_missing: bool = False
    by_channel: bool = False

    @property
    def needs(self) -> Need | None:
        """The summary of train that `fit` reads. An op that needs one is a fitted op."""
        return None

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        """Returns the values that `apply` needs. An op that gives ids returns their `size`."""
        return {}

    def apply(self, values: Tensor, fitted: Fitted) -> Tensor:
        raise NotImplementedError

    def describe(self, values: Tensor) -> Sequence[Tensor]:
        """Returns a tensor for each of `extras`, given what `apply` gave."""
        return ()

    def invert(self, values: Tensor, fitted: Fitted) -> Tensor:
        """Returns what the op took, given what it gave or what a model predicts of that."""
        raise NotImplementedError(f"{self.op} loses information")


class NumberOp(Op):
    """An op on a float64 block [features, rows], so that 1,000 features trace as fast as one."""

    takes = NUMBERS
    gives: ClassVar[str] = "float"

    def apply_to_block(self, block: Tensor, fitted: Sequence[Fitted]) -> Tensor:
        raise NotImplementedError


def per_feature(values: Sequence[float]) -> Tensor:
    """Returns one value for each feature, shaped to broadcast over a block."""
    return tf.constant([[value] for value in values], tf.float64)
