"""What some ops do beyond `Op`. The rest of Recordmill asks with `isinstance`, never by name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

import numpy as np
import pyarrow as pa

from transforms.columns.arrays import Mask
from transforms.columns.raw_column import RawColumn
from transforms.columns.tensors import Values
from transforms.fitting import FittedValues
from transforms.lazy import Tensor, tf
from transforms.ops.base import FEATURE_OPTIONS, NUMBERS, Op
from transforms.pretrained.tokenizer import Tokenizer

ATTENTION_MASK = "attention_mask"
"""The suffix of the extra feature that tells an op's tokens from its padding."""

WORD_NUMBERS = "word_numbers"
"""The suffix of the extra feature that gives each token's word, from 1. Other tokens have 0."""

Digits = Literal["stored", "scaled", "all"]
"""Which digits of a number or a time can change an op's result.

"stored" means the digits that a record would hold. "scaled" adds the digits that scaling brings out
in a dense column. "all" means every digit.
"""


class ReadsNumbers(Op):
    """An op whose input is float64, with NaN for a missing value.

    Attributes:
        digits: Which digits of the input matter. The raw tensor is as wide as they need.
        is_partial: Whether the op is not defined for some numbers, and gives NaN or infinity.
        takes_missing: Whether the op has a result for a missing number, and so needs no fill.
        warns_if_constant: Whether `fit` warns of a constant column, so that the report need not.
    """

    takes: ClassVar[tuple[str, ...]] = NUMBERS
    reads = "numbers"
    digits: ClassVar[Digits] = "all"
    is_partial: ClassVar[bool] = False
    takes_missing: ClassVar[bool] = False
    warns_if_constant: ClassVar[bool] = False


class NumberOp(ReadsNumbers):
    """An op that transforms many features at once, so that 1,000 features trace as fast as one."""

    gives: ClassVar[str] = "float"

    def apply_to_block(self, block: Tensor, fitted: Sequence[FittedValues]) -> Tensor:
        """Transforms float64 [features, rows], given the fitted values of each feature."""
        raise NotImplementedError

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return self.apply_to_block(values[None], [fitted])[0]


def per_feature(values: Sequence[float]) -> Tensor:
    """Returns one value for each feature, shaped to broadcast over a block."""
    return tf.constant([[value] for value in values], tf.float64)


class ReadsClock(ReadsNumbers):
    """An op with the option `zone`, which by default is the zone of its column."""


class Combining(Op):
    """An op that may read several columns or features."""

    @property
    def sources(self) -> tuple[str, ...]:
        """The columns or features that the op reads in place of the feature's `column`."""
        return ()

    def combine(self, values: Sequence[Tensor]) -> Tensor:
        """Makes one tensor of the `sources`."""
        return values[0]


class Keyed(Op):
    """An op that may be fitted separately for each category of other columns."""

    @property
    def key_columns(self) -> tuple[str, ...]:
        """The columns that make the categories."""
        raise NotImplementedError

    def invert_by_key(self, values: Tensor, keys: Tensor, fitted: FittedValues) -> Tensor:
        """Undoes the op, given the category of each entry along the first axis."""
        raise NotImplementedError(f"{self.op} cannot be undone")


class Supervised(Op):
    """An op that is fitted on a label, and so gives train out-of-fold values."""

    def chosen_label(self, labels: Sequence[str]) -> str:
        """Returns the label to fit on, or raises a ValueError."""
        raise NotImplementedError


class Shareable(Op):
    """An op that several features may fit together, as they do a shared vocabulary."""

    @property
    def shared_name(self) -> str | None:
        """Ops that give the same name are fitted once, on all their values."""
        return None

    @property
    def unshared_options(self) -> frozenset[str]:
        """The options in which ops with the same `shared_name` may differ."""
        return FEATURE_OPTIONS

    def fault_in_name(self) -> str | None:
        """Returns the reason why a new graph cannot be fitted under `shared_name`, or None."""
        return None


class ReadsFiles(Op):
    """An op with options that name files. `Fitting.inputs` has their contents."""

    file_options: ClassVar[tuple[str, ...]]

    @property
    def files(self) -> list[str]:
        """The paths that the `file_options` hold."""
        return [getattr(self, name) for name in self.file_options if getattr(self, name)]


class Resizing(Op):
    """An op on images or masks, which are resized when they are loaded or served."""

    reads = "raw"

    size: tuple[int, int]


class RejectsRows(Op):
    """An op that cannot store some values. Prepare consults it if it is a feature's first op."""

    @property
    def refuses_rows(self) -> bool:
        """Whether `refusals` may yield anything under the op's options."""
        return True

    def refusals(self, values: pa.Array, column: RawColumn) -> Iterator[tuple[str, Mask]]:
        """Yields each reason to reject rows, with a mask of those rows. The values are cleaned."""
        raise NotImplementedError


class KeepsClasses(Op):
    """An op that stores a label's classes, which Prepare then counts."""

    def classes_of(self, labels: pa.Array, column: RawColumn) -> pa.Array | None:
        """Returns each label's class, or "" if it has none. None if no classes are possible."""
        raise NotImplementedError


@dataclass(frozen=True)
class ChartValues:
    """Stored values as the report is to draw them: as bars if they have `labels`."""

    title: str
    values: np.ndarray
    labels: Callable[[list[int]], Sequence[str]] | None = None


class Reportable(Op):
    """An op whose stored values stand for categories or words, which the report shows.

    Attributes:
        inverts_to_text: Whether `invert` gives words or class names.
        reads_prose: Whether the op's strings are sentences rather than categories.
    """

    inverts_to_text: ClassVar[bool] = True
    reads_prose: ClassVar[bool] = False

    def ids_in(self, stored: np.ndarray) -> np.ndarray:
        """Returns the ids that some stored values stand for."""
        return stored

    def known_values(self, fitted: FittedValues) -> Sequence[str]:
        """Returns the values of train that have ids of their own."""
        return ()

    def count_unknown(self, ids: np.ndarray, fitted: FittedValues) -> tuple[int, int] | None:
        """Returns the count of unknown ids and the total count, or None if the op cannot tell."""
        return None

    def chart(self, stored: np.ndarray, fitted: FittedValues) -> ChartValues | None:
        """Returns what the report draws, or None to draw the stored numbers or ids as they are."""
        return None


class Tokenizing(Reportable):
    """An op that turns a text into a list of ids."""

    reads_prose = True

    @property
    def length_limit(self) -> int | None:
        """The length to which the op cuts its lists."""
        raise NotImplementedError

    def is_cut(self, values: Tensor, fitted: FittedValues) -> Tensor:
        """Tells which texts have more tokens than `length_limit` has room for."""
        raise NotImplementedError

    def marks(self, fitted: FittedValues) -> tuple[bool, bool] | None:
        """Whether the lists start with `start_id` and end with `end_id`. None without those ids."""
        return None


@dataclass(frozen=True)
class PreparedValues:
    """The result of an op that runs before the graph.

    Attributes:
        columns: A column for each of the op's `prepared_suffixes`.
        is_cut: Which rows were longer than the op's `length_limit`.
        faults: The rows that the op could not read, by the reason.
        useless: The rows that it could read but that no model can learn from, by the reason.
    """

    columns: Sequence[pa.Array]
    is_cut: Mask
    faults: Mapping[str, Mask] = field(default_factory=dict)
    useless: Mapping[str, Mask] = field(default_factory=dict)


class Pretrained(Tokenizing, Combining):
    """An op on a pretrained tokenizer. It reads texts as they are written, untrimmed.

    Most such tokenizers have no TensorFlow form. The op then runs in Prepare, and its `outputs`
    takes the prepared columns in place of the text.
    """

    folder_options: ClassVar[tuple[str, ...]]
    option_for_words: ClassVar[str | None] = None
    """The option, if there is one, that makes the op read a list of words."""

    @property
    def tokenizer_source(self) -> tuple[str, str | None]:
        """The tokenizer's folder or name, and its revision."""
        raise NotImplementedError

    @property
    def context_columns(self) -> Mapping[str, str | None]:
        """The options that name a column to read before the texts, with the column if it is given.

        By default such an option takes the column of its own name, if the input has one.
        """
        return {}

    @property
    def reads_words(self) -> bool:
        """Whether the op's column is a list of words."""
        return False

    @property
    def aligned(self) -> tuple[str, ...]:
        """The features that have a tag for each word, and are stored with one for each token."""
        return ()

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        """Returns the op with the options that the tokenizer decides, or raises a ValueError."""
        raise NotImplementedError

    @property
    def prepared_suffixes(self) -> tuple[str, ...]:
        """The suffixes of the columns that `prepare` makes. An op in the graph has none."""
        raise NotImplementedError

    @property
    def makes_pieces(self) -> bool:
        """Whether `prepare` gives each row a list of pieces, each of which becomes a record."""
        return False

    def prepare(self, texts: Sequence[pa.Array], tokenizer: Tokenizer) -> PreparedValues:
        """Makes the prepared columns, given the feature's own columns."""
        raise NotImplementedError

    def difference(self, values: Tensor, stored: Values, fitted: FittedValues) -> str | None:
        """Says how the graph's ids for the texts differ from the library's, or returns None."""
        raise NotImplementedError


def sources_of(op: Op) -> tuple[str, ...]:
    """Returns the columns or features that an op names in place of the feature's `column`."""
    return op.sources if isinstance(op, Combining) else ()


def context_columns_of(op: Op) -> tuple[str, ...]:
    """Returns the columns that an op reads before its texts, such as a chat's `system`."""
    return tuple(filter(None, op.context_columns.values())) if isinstance(op, Pretrained) else ()


def key_columns_of(op: Op) -> tuple[str, ...]:
    """Returns the columns for whose categories an op is fitted separately."""
    return op.key_columns if isinstance(op, Keyed) else ()


def is_partial(op: Op) -> bool:
    """Whether an op is not defined for some numbers."""
    return isinstance(op, ReadsNumbers) and op.is_partial


def refuses_rows(op: Op) -> bool:
    """Whether an op rejects some rows under its options."""
    return isinstance(op, RejectsRows) and op.refuses_rows


def reads_prose(op: Op) -> bool:
    """Whether an op's strings are sentences."""
    return isinstance(op, Reportable) and op.reads_prose


def inverts_to_text(op: Op) -> bool:
    """Whether an op's `invert` gives words or class names."""
    return isinstance(op, Reportable) and op.inverts_to_text


def marked(ids: Tensor, fitted: FittedValues, *, start: bool, end: bool) -> Tensor:
    """Puts the start and end marks around each row of ragged ids."""

    def mark(name: str) -> Tensor:
        return tf.fill([ids.nrows(), 1], tf.constant(fitted[name], tf.int64))

    before, after = [mark("start_id")] if start else [], [mark("end_id")] if end else []
    return tf.concat([*before, ids, *after], axis=1)
