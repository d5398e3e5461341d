"""What every column type has: a way to be read, a missing value, and a tensor."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms.columns.arrays import Mask
from transforms.lazy import Tensor, tf

MISSING_INT = -(2**63)
NAN = float("nan")

Constant = int | float | str
MISSING_BY_DTYPE: dict[str, Constant] = {"float32": NAN, "int64": MISSING_INT, "string": ""}

Parser = Literal["int", "float", "float64", "bool", "time", "text", "bytes"]


class ColumnType:
    """The type of a column's values, in Arrow before the graph and as a tensor in it.

    Parsed values are exact: fractions are float64, and times are microseconds. A raw tensor may
    hold less. Such a type has a `wide` twin, whose raw tensor loses nothing.

    Attributes:
        name: The type's name in the config.
        parser: The parser of its cells, as `pipeline.input.parsing` names them. The cell of a
            `bytes` column may also be the path of a file that holds the bytes.
        dtype: The dtype of its raw tensor.
        default_op: The op that a column of this type gets if nothing more is known.
        is_fractional: Whether it holds more than whole numbers, and so names no classes.
        has_storable_gaps: Whether a model would recognise its missing value, as it would NaN.
        is_encoded: Whether a record's value must be decoded for a model. See `decode`.
    """

    name: ClassVar[str]
    parser: ClassVar[Parser]
    dtype: ClassVar[str]
    default_op: ClassVar[dict[str, Any]]
    is_fractional: ClassVar[bool] = False
    has_storable_gaps: ClassVar[bool] = True
    is_encoded: ClassVar[bool] = False

    def __repr__(self) -> str:
        return repr(self.name)

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def is_text(self) -> bool:
        """Whether its values are the strings that the file has."""
        return self.parser == "text"

    @property
    def is_number(self) -> bool:
        """Whether its cells spell numbers."""
        return self.parser in ("int", "float", "float64")

    @property
    def is_time(self) -> bool:
        """Whether its values are dates or times."""
        return self.parser == "time"

    @property
    def is_file(self) -> bool:
        """Whether its values are bytes, such as a file's, which cannot be compared or charted."""
        return self.parser == "bytes"

    @property
    def missing_value(self) -> Constant:
        """What stands for a missing value in the raw tensor."""
        return MISSING_BY_DTYPE[self.dtype]

    @property
    def wide(self) -> "ColumnType":
        """The same type, with a raw tensor that rounds nothing."""
        return self

    @property
    def narrow(self) -> "ColumnType":
        """The same type, with its usual raw tensor. A record holds its values in that form."""
        return self

    def constant(self, given: Constant, zone: str | None = None) -> Constant:
        """Returns a value of the config in the column's units, or raises a ValueError."""
        raise NotImplementedError

    # Parsed values, in Arrow.

    def to_raw(self, values: pa.Array) -> pa.Array:
        """Returns parsed values as the raw tensor holds them."""
        return values

    def is_rounded(self, values: pa.Array) -> Mask:
        """Tells which parsed values `exact` would not get back from the raw tensor."""
        return np.zeros(len(values), bool)

    def rounding_step(self, magnitude: float) -> float:
        """Returns the largest error that the raw tensor may add to a number of this magnitude."""
        return 0

    def numbers(self, values: pa.Array, *, rounded: bool = False) -> NDArray[np.float64]:
        """The NumPy form of `as_exact_numbers`, or of `as_numbers` if `rounded`.

        Unlike those methods, it keeps infinities.
        """
        return np.where(self.missing(values), NAN, values.to_numpy())

    def missing(self, values: pa.Array) -> Mask:
        """Tells which Arrow values are missing."""
        numbers = values.to_numpy()
        return np.isnan(numbers) if self.is_fractional else numbers == MISSING_INT

    def categories(self, values: pa.Array) -> pa.StringArray:
        """The same as `as_text`, for Arrow values."""
        return pc.if_else(self.missing(values), "", values.cast(pa.string()))

    # Raw tensors, in the graph.

    def exact(self, raw: Tensor) -> Tensor:
        """Returns a raw tensor's values as they were parsed."""
        return raw

    def from_exact(self, values: Tensor) -> Tensor:
        """Undoes `exact`."""
        return values

    def narrowed(self, raw: Tensor) -> Tensor:
        """Converts a raw tensor of this type to the raw tensor of the `narrow` type."""
        return raw if self == self.narrow else self.narrow.from_exact(self.exact(raw))

    def is_missing(self, raw: Tensor) -> Tensor:
        """The same as `missing`, for a raw tensor."""
        return tf.math.is_nan(raw) if raw.dtype.is_floating else tf.equal(raw, self.missing_value)

    def as_raw(self, value: Any) -> Tensor:
        """Returns one value as a scalar raw tensor."""
        return tf.constant(value, self.dtype)

    def as_text(self, raw: Tensor) -> Tensor:
        """Returns the values as categories: strings, with "" where they are missing."""
        return tf.where(self.is_missing(raw), "", tf.strings.as_string(raw))

    def as_numbers(self, raw: Tensor) -> Tensor:
        """Returns the values as float64, with NaN where they are missing or infinite."""
        present = tf.math.is_finite(raw) if raw.dtype.is_floating else raw != MISSING_INT
        return tf.where(present, tf.cast(raw, tf.float64), tf.constant(NAN, tf.float64))

    def as_exact_numbers(self, raw: Tensor) -> Tensor:
        """The same as `as_numbers`, but with exactly the digits that were parsed."""
        return self.as_numbers(raw)

    def decode(self, stored: Tensor, fitted: Mapping[str, Any]) -> Tensor:
        """Turns what a record holds into what a model takes, if the type `is_encoded`."""
        return stored

    def decoded_shape(self, fitted: Mapping[str, Any]) -> list[int]:
        """Returns the axes that `decode` adds."""
        return []
