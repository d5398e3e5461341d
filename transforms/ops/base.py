"""What every op has: options, types, a summary of train, a fit, and a TensorFlow form."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa

from transforms.arrays import Mask
from transforms.column_types.raw_column import RawColumn
from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.options import Options
from transforms.pretrained.tokenizer import Tokenizer
from transforms.summaries.base import Summary
from transforms.tensors import Values

NUMBERS = ("float", "float64", "int", "bool", "timestamp")
CATEGORIES: tuple[str, ...] = ("string", "int", "bool")

KEY_SEPARATOR = "\x1f"
"""Stands between the parts of a category or a key that several columns make."""

FEATURE_OPTIONS = frozenset({"column", "fill", "flag_missing", "by_channel"})
"""Options that any one op of a chain may carry for the whole feature."""

ATTENTION_MASK = "attention_mask"
"""The suffix of the further feature that tells an op's tokens from its padding, if it has one."""

Form = Literal["text", "numbers", "raw"]
"""How values reach an op: as strings with "" for a missing one, as float64 with NaN, or as a
record would hold them."""

Digits = Literal["stored", "scaled", "all"]
"""Which digits of a number or a time can change an op's result: only those that a record would
hold, also those that scaling brings out in a dense column, or all."""


@dataclass(frozen=True)
class ChartValues:
    """Stored values as the report is to draw them: as bars if they have `labels`."""

    title: str
    values: np.ndarray
    labels: Callable[[list[int]], Sequence[str]] | None = None


@dataclass(frozen=True)
class RowContext:
    """What an op may know of each value's row.

    Attributes:
        keys: The category that the op's `key_columns` make, if it has any.
        fold_draws: The random number that decides the row's fold. Only rows of train have one.
    """

    keys: Tensor | None = None
    fold_draws: Tensor | None = None


@dataclass(frozen=True)
class PreparedValues:
    """What an op that runs before the graph has made of some rows.

    Attributes:
        columns: One for each of its `prepared_suffixes`.
        is_cut: Which rows were longer than its `length_limit`.
        faults: The rows that it could not read, by the reason.
        useless: The same for rows that it could read, and from which no model can learn.
    """

    columns: Sequence[pa.Array]
    is_cut: Mask
    faults: Mapping[str, Mask] = field(default_factory=dict)
    useless: Mapping[str, Mask] = field(default_factory=dict)


class Op(Options):
    """One step of a feature. Its fields are its options in the config.

    An op needs `takes` and `apply`. To be fitted it also needs `summary` and `fit`. All else has a
    default, and is how the rest of Recordmill learns what is special about an op.

    Attributes:
        variants: The classes that take its place where the config gives some option, by that
            option.
        takes: The types that it accepts: those of columns, or "ids".
        reads: The form into which its input is converted.
        digits: Which digits of its input matter. The raw tensor is as wide as they need.
        gives: The type that it hands on. No op takes "tokens", "indicators" or "final".
        on_lists: Whether it works on each item of a list, on the list as a whole, or not at all.
        on_blocks: Whether it has `apply_to_block`, to work on many features at once.
        per_value: Whether equal values always give equal results, so that it need see each distinct
            string only once.
        is_partial: Whether it is not defined for some numbers, and gives NaN or infinity for them.
        reads_clock: Whether it has a `zone`, which by default is that of its column.
        is_fill: Whether it stands in for missing numbers, which later summaries must not see.
        takes_missing: Whether it has an answer for a missing number, which then needs no fill.
        is_supervised: Whether it is fitted on a label, and so gives train out-of-fold values.
        reads_prose: Whether its strings are sentences rather than categories.
        reads_verbatim: Whether it needs them as the file has them, neither trimmed nor normalized.
        inverts_to_text: Whether `invert` gives words or class names.
        warns_if_constant: Whether `fit` does so, and the report need not.
        file_options: The options that name a file, whose content is among `Fitting.givens`.
        folder_options: The options that name a folder, unless they name a model on a hub.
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
    digits: ClassVar[Digits] = "stored"
    gives: ClassVar[str] = "final"
    on_lists: ClassVar[Literal["items", "whole", "never"]] = "items"
    on_blocks: ClassVar[bool] = False
    per_value: ClassVar[bool] = True
    is_partial: ClassVar[bool] = False
    reads_clock: ClassVar[bool] = False
    is_fill: ClassVar[bool] = False
    takes_missing: ClassVar[bool] = False
    is_supervised: ClassVar[bool] = False
    reads_prose: ClassVar[bool] = False
    reads_verbatim: ClassVar[bool] = False
    inverts_to_text: ClassVar[bool] = False
    warns_if_constant: ClassVar[bool] = False
    file_options: ClassVar[tuple[str, ...]] = ()
    folder_options: ClassVar[tuple[str, ...]] = ()
    variants: ClassVar[Mapping[str, type["Op"]]] = {}

    op: str
    column: str | None = None
    fill: bool | int | float | str | None = None
    flag_missing: bool = False
    by_channel: bool = False

    # Its place in a chain.

    @property
    def sources(self) -> tuple[str, ...]:
        """The columns or features that it reads instead of the feature's `column`."""
        return ()

    def combine(self, values: Sequence[Tensor]) -> Tensor:
        """Makes one tensor of its `sources`."""
        return values[0]

    @property
    def key_columns(self) -> tuple[str, ...]:
        """The columns for whose categories it is fitted apart."""
        return ()

    def chosen_label(self, labels: Sequence[str]) -> str:
        """Returns the one of the config's labels that it is fitted on, if it `is_supervised`."""
        raise NotImplementedError

    def expand(self, taken: str) -> list["Op"]:
        """Returns the ops that it stands for, given the type before it."""
        return [self]

    def output_type(self, taken: str) -> str:
        """Returns `gives`, unless the type depends on its options or on the one that it takes."""
        return self.gives

    # Fitting.

    @property
    def summary(self) -> Summary | None:
        """What `fit` needs to know of the values that reach it from train."""
        return None

    @property
    def shared_name(self) -> str | None:
        """Ops that give the same name are fitted once, on all their values together."""
        return None

    @property
    def unshared_options(self) -> frozenset[str]:
        """The options in which such ops may differ."""
        return FEATURE_OPTIONS

    @property
    def files(self) -> list[str]:
        """The paths that its `file_options` hold."""
        return [getattr(self, name) for name in self.file_options if getattr(self, name)]

    @property
    def tokenizer_source(self) -> tuple[str, str | None] | None:
        """The folder or the name of a pretrained tokenizer that it needs, and its revision."""
        return None

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        """Returns it with the options that this tokenizer decides, or raises a ValueError."""
        return self

    def fault_before_fitting(self) -> str | None:
        """Says what is wrong with options that an output which is fitted already may still have."""
        return None

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        """Returns what `apply` needs, fit for JSON. An op that gives ids returns their `size`."""
        return {}

    # The graph.

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        """Transforms a vector of values. This is the op's only form, in the job and at serving."""
        raise NotImplementedError

    def apply_to_rows(self, values: Tensor, rows: RowContext, fitted: FittedValues) -> Tensor:
        """Takes the place of `apply` for an op that has `key_columns` or `is_supervised`."""
        return self.apply(values, fitted)

    def apply_to_block(self, block: Tensor, fitted: Sequence[FittedValues]) -> Tensor:
        """Transforms float64 [features, rows], so that 1,000 features trace as fast as one."""
        raise NotImplementedError

    @property
    def extras(self) -> tuple[str, ...]:
        """The suffixes of further features that it stores."""
        return ()

    def extra_values(self, values: Tensor) -> Sequence[Tensor]:
        """Returns a tensor for each of `extras`, given the op's input."""
        return ()

    def outputs(self, values: Any, rows: RowContext, fitted: FittedValues) -> Sequence[Tensor]:
        """Returns its result and then its `extras`, for an op that computes them together."""
        extra_values = self.extra_values(values)
        return [self.apply_to_rows(values, rows, fitted), *extra_values]

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        """Returns what the op took, given what it gave or what a model predicts of that."""
        raise NotImplementedError(f"{self.op} loses information")

    # Rows, before the graph. These are asked of a feature's first op, with cleaned values.

    @property
    def refuses_rows(self) -> bool:
        """Whether `refusals` is to be asked."""
        return False

    def refusals(self, values: pa.Array, column: RawColumn) -> Iterator[tuple[str, Mask]]:
        """Yields reasons to reject rows, each with the rows that it applies to."""
        raise NotImplementedError

    def classes_of(self, labels: pa.Array, column: RawColumn) -> pa.Array | None:
        """Returns each label's class, or "" for one that is none, if the op keeps classes."""
        return None

    @property
    def prepared_suffixes(self) -> tuple[str, ...]:
        """If it runs before the graph, the suffixes of the prepared columns that it gives.

        Its `outputs` then takes a list of their tensors, in place of the feature's column.
        """
        return ()

    @property
    def makes_pieces(self) -> bool:
        """Whether `prepare` gives each row a list of values, of which each becomes a record."""
        return False

    def prepare(self, texts: Sequence[pa.StringArray], tokenizer: Tokenizer) -> PreparedValues:
        """Makes its prepared columns, given the feature's own."""
        raise NotImplementedError

    # Stored values, for the manifest, the report and the loader.

    @property
    def length_limit(self) -> int | None:
        """The length to which it cuts the lists that it gives."""
        return None

    def is_cut(self, values: Tensor, fitted: FittedValues) -> Tensor:
        """Tells which inputs have more items than `length_limit` has room for."""
        raise NotImplementedError

    @property
    def has_reference(self) -> bool:
        """Whether it must agree with a library, so that `difference` is to be asked."""
        return False

    def difference(self, values: Tensor, stored: Values, fitted: FittedValues) -> str | None:
        """Says how the stored values of some inputs differ from the library's, if they do."""
        raise NotImplementedError

    def marks(self, fitted: FittedValues) -> tuple[bool, bool] | None:
        """If it gives tokens, whether they start with `start_id` and end with `end_id`."""
        return None

    def ids_in(self, stored: np.ndarray) -> np.ndarray:
        """Returns the ids that its stored values stand for."""
        return stored

    def known_values(self, fitted: FittedValues) -> Sequence[str]:
        """Returns the values of train that it has given ids of their own."""
        return ()

    def count_unknown(self, ids: np.ndarray, fitted: FittedValues) -> tuple[int, int] | None:
        """If it has a vocabulary, returns how many ids are of unknown values, and of any."""
        return None

    def chart(self, stored: np.ndarray, fitted: FittedValues) -> ChartValues | None:
        """Returns what to draw of its stored values, if not the numbers or ids as they are."""
        return None


class NumberOp(Op):
    """An op that computes in float64, a block of features at a time."""

    takes = NUMBERS
    reads = "numbers"
    digits: ClassVar[Digits] = "all"
    gives: ClassVar[str] = "float"
    on_blocks = True

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return self.apply_to_block(values[None], [fitted])[0]


def per_feature(values: Sequence[float]) -> Tensor:
    """Returns one value for each feature, shaped to broadcast over a block."""
    return tf.constant([[value] for value in values], tf.float64)


def one_category(parts: Sequence[Tensor]) -> Tensor:
    """Joins categories into one for each row, which is missing only if all its parts are."""
    absent = tf.equal(tf.strings.join(parts), "")
    return tf.where(absent, "", tf.strings.join(parts, separator=KEY_SEPARATOR))
