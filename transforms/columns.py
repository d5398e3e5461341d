"""The graph's inputs: one raw tensor for each column, and how it marks a missing value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from transforms.lazy import Tensor, tf

ColumnType = Literal["int", "float", "float64", "bool", "string", "timestamp", "image"]

MISSING_INT = -(2**63)
NAN = float("nan")
_NAN_BITS = 0x7FF8 << 48

DTYPES = {
    "float": "float32",
    "int": "int64",
    "bool": "int64",
    "timestamp": "int64",
    "string": "string",
    "float64": "int64",  # Bit patterns, since tf.Transform allows no float64 at its edge.
    "image": "string",
}
MISSING: dict[str, float | int | str] = {"float32": NAN, "int64": MISSING_INT, "string": ""}


@dataclass(frozen=True)
class RawColumn:
    """One input of the graph. `missing` and `replace` concern string columns alone.

    Attributes:
        shape: That of one row's value. Only its first size may be None, for a list of any length.
    """

    name: str
    type: ColumnType
    missing: tuple[str, ...] = ()
    replace: Mapping[str, str] = field(default_factory=dict)
    shape: tuple[int | None, ...] = ()

    @property
    def is_ragged(self) -> bool:
        return None in self.shape

    @property
    def spec(self) -> Any:
        if self.is_ragged:
            return tf.RaggedTensorSpec([None, *self.shape], self.dtype, ragged_rank=1)
        return tf.TensorSpec([None, *self.shape], self.dtype)

    @property
    def dtype(self) -> str:
        return DTYPES[self.type]

    @property
    def missing_value(self) -> float | int | str:
        return _NAN_BITS if self.type == "float64" else MISSING[self.dtype]

    @property
    def rewrites(self) -> dict[str, str]:
        """Every trimmed spelling that stands for another value, with "" for a missing one."""
        return {**{marker: "" for marker in self.missing if marker}, **self.replace}


def as_text(column: RawColumn, raw: Tensor) -> Tensor:
    """Returns the column's values as categories: clean strings, with "" where missing."""
    if column.type != "string":
        return tf.where(tf.equal(raw, MISSING_INT), "", tf.strings.as_string(raw))
    text = tf.strings.strip(raw)
    if not column.rewrites:
        return text
    matches = tf.equal(text[..., None], list(column.rewrites))
    rewritten = tf.gather(list(column.rewrites.values()), tf.argmax(matches, axis=-1))
    return tf.where(tf.reduce_any(matches, axis=-1), rewritten, text)


def as_numbers(raws: Sequence[Tensor]) -> Tensor:
    """Stacks raw tensors of one dtype into float64 [columns, rows], with NaN where missing.

    An infinity counts as missing too.
    """
    block = tf.stack(raws)
    present = tf.math.is_finite(block) if block.dtype.is_floating else block != MISSING_INT
    return tf.where(present, tf.cast(block, tf.float64), tf.constant(NAN, tf.float64))
