"""What every op has: options, types, a summary of train, a fit, and a TensorFlow form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.options import Options
from transforms.summaries.base import Summary

NUMBERS = ("float", "float64", "int", "bool", "timestamp")
CATEGORIES: tuple[str, ...] = ("string", "int", "bool")

KEY_SEPARATOR = "\x1f"
"""Stands between the parts of a category or a key that several columns make."""

FEATURE_OPTIONS = frozenset({"column", "fill", "flag_missing", "by_channel"})
"""Options that apply to the whole feature. Any op of the chain may carry them."""


Form = Literal["text", "numbers", "raw"]
"""How values reach an op: as strings with "" for a missing one, as float64 with NaN, or as a
record would hold them."""


@dataclass(frozen=True)
class RowContext:
    """What an op may know of each value's row.

    Attributes:
        keys: The category that the `key_columns` of a `Keyed` op make.
        fold_draws: The random number that decides the row's fold. Only rows of train have one.
    """

    keys: Tensor | None = None
    fold_draws: Tensor | None = None


class Op(Options):
    """One step of a feature. Its fields are its options in the config.

    An op needs `takes` and `apply`. To be fitted it also needs `summary` and `fit`. An op that does
    more, such as rejecting rows, also subclasses one of `transforms.ops.interfaces`.

    Attributes:
        takes: The types that the op accepts: those of columns, or "ids".
        reads: The form into which its input is converted.
        gives: The type that the op hands on. No op takes "tokens", "indicators" or "final".
        on_lists: Whether the op works on each item of a list, on the whole list, or not at all.
        variants: For an option's name, the class that replaces this one if the option is given.
        op: The op's name.
        column: The column or the other feature to read. By default it is the column of the
            feature's own name.
        fill: What stands in for a missing value: `mean`, `median`, or a constant in the column's
            units. Ops on numbers use the mean by default.
        flag_missing: Also stores `NAME_missing`, which is 1 where the value was missing.
        by_channel: Fits ops on numbers apart for each index of a list's last axis.
    """

    takes: ClassVar[tuple[str, ...]]
    reads: ClassVar[Form] = "text"
    gives: ClassVar[str] = "final"
    on_lists: ClassVar[Literal["items", "whole", "never"]] = "items"
    variants: ClassVar[Mapping[str, type["Op"]]] = {}

    op: str
    column: str | None = None
    fill: bool | int | float | str | None = None
    flag_missing: bool = False
    by_channel: bool = False

    def expand(self, taken: str) -> list["Op"]:
        """Returns the ops that this op stands for, given the type of its input."""
        return [self]

    def output_type(self, taken: str) -> str:
        """Returns `gives`, unless the type depends on the op's options or on its input's type."""
        return self.gives

    @property
    def summary(self) -> Summary | None:
        """What `fit` needs to know of the values that reach the op from train."""
        return None

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        """Returns the values that `apply` needs, as JSON data.

        An op that gives ids must include `size`, the number of ids.
        """
        return {}

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        """Transforms a vector of values. Fitting, writing and serving all run this one form.

        Equal strings must give equal results, since the job passes each distinct string only once.
        """
        raise NotImplementedError

    @property
    def extras(self) -> tuple[str, ...]:
        """The suffixes of the extra features that the op stores, such as `missing`.

        A suffix with a slash is a whole name.
        """
        return ()

    def outputs(self, values: Any, rows: RowContext, fitted: FittedValues) -> Sequence[Tensor]:
        """Returns the result and then the `extras`. An op that needs `rows` overrides this."""
        return [self.apply(values, fitted)]

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        """Returns the op's input, given its result or a model's prediction of that result."""
        raise NotImplementedError(f"{self.op} loses information")


def one_category(parts: Sequence[Tensor]) -> Tensor:
    """Joins categories into one for each row, which is missing only if all its parts are."""
    absent = tf.equal(tf.strings.join(parts), "")
    return tf.where(absent, "", tf.strings.join(parts, separator=KEY_SEPARATOR))
