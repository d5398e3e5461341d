"""One input of the graph."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import arrays
from transforms.columns.arrays import Mask
from transforms.columns.base import ColumnType
from transforms.columns.zones import UTC
from transforms.lazy import Tensor, tf, tf_text


@dataclass(frozen=True)
class RawColumn:
    """A column as the graph takes it. The steps before the graph must read it the same way.

    Attributes:
        missing: The spellings of a missing string. For other types, the parser applies them.
        replace: The replacement for each string that is to be read as another.
        shape: The shape of one row's value. Only the first size may be None, for a list of any
            length.
        separator: What stands between the strings of a list in a cell.
        verbatim: Whether its strings come as the file has them, and are yet to be normalized.
        zone: The time zone in which its times are read. None is for dates, which have no zone.
        is_dense: Whether its values lie so close together that scaling would show their rounding.
    """

    name: str
    type: ColumnType
    missing: tuple[str, ...] = ()
    replace: Mapping[str, str] = field(default_factory=dict)
    shape: tuple[int | None, ...] = ()
    separator: str | None = None
    verbatim: bool = False
    zone: str | None = UTC
    is_dense: bool = False

    @property
    def is_ragged(self) -> bool:
        """Whether its rows are lists of any length."""
        return None in self.shape

    @property
    def spec(self) -> Any:
        """The spec of its raw tensor."""
        if self.is_ragged:
            return tf.RaggedTensorSpec([None, *self.shape], self.type.dtype, ragged_rank=1)
        return tf.TensorSpec([None, *self.shape], self.type.dtype)

    @property
    def inputs(self) -> tuple["RawColumn", ...]:
        """The graph inputs that give this column's values: the column itself, unless derived."""
        return (self,)

    @property
    def lineage(self) -> frozenset[str]:
        """The names of this column and of all columns that it is derived from."""
        return frozenset([self.name])

    @property
    def clock_columns(self) -> frozenset[str]:
        """The columns whose zones decide its values."""
        return frozenset()

    @property
    def rewrites(self) -> dict[str, str]:
        """Every trimmed spelling that stands for another value, with "" for a missing one."""
        return {**{marker: "" for marker in self.missing if marker}, **self.replace}

    def to_raw(self, values: pa.Array | pa.ChunkedArray) -> pa.Array:
        """Returns parsed values as its raw tensor holds them."""
        return arrays.map_items(arrays.flat(values), self.type.to_raw)

    def converted(self, raw: Tensor, kind: ColumnType) -> Tensor:
        """Converts the column's raw tensor to `kind`, the wide or narrow twin of its type."""
        if kind == self.type:
            return raw
        return tf.ragged.map_flat_values(lambda items: kind.from_exact(self.type.exact(items)), raw)

    def cleaned_tensor(self, raw: Tensor) -> Tensor:
        """Trims strings, and applies `missing` and `replace`."""
        if not self.type.is_text:
            return raw
        text = tf.strings.strip(tf_text.normalize_utf8(raw, "NFC") if self.verbatim else raw)
        if not self.rewrites:
            return text
        matches = tf.equal(text[..., None], list(self.rewrites))
        rewritten = tf.gather(list(self.rewrites.values()), tf.argmax(matches, axis=-1))
        return tf.where(tf.reduce_any(matches, axis=-1), rewritten, text)

    def cleaned(self, values: pa.Array | pa.ChunkedArray) -> pa.Array:
        """The same as `cleaned_tensor`, for parsed Arrow values."""
        values = arrays.flat(values)
        if self.verbatim:  # The parser has done this to all other strings.
            values = arrays.map_items(
                values, lambda text: arrays.composed(pc.ascii_trim_whitespace(arrays.plain(text)))
            )
        if not self.rewrites:
            return values
        return arrays.map_items(values, lambda text: arrays.rewritten(text, self.rewrites))

    def as_written_tensor(self, raw: Tensor) -> Tensor:
        """Applies `missing` and `replace`, and leaves all other strings as they are."""
        if not self.rewrites:
            return raw
        if isinstance(raw, tf.RaggedTensor):
            return raw.with_values(self.as_written_tensor(raw.values))
        is_listed = tf.equal(tf.strings.strip(raw)[..., None], list(self.rewrites))
        return tf.where(tf.reduce_any(is_listed, axis=-1), self.cleaned_tensor(raw), raw)

    def as_written(self, values: pa.Array | pa.ChunkedArray) -> pa.Array:
        """The same as `as_written_tensor`, for parsed Arrow values."""
        values = arrays.plain(values)
        if not self.rewrites:
            return values
        if arrays.is_list(values.type):
            return arrays.map_items(values, self.as_written)
        is_listed = pc.is_in(pc.ascii_trim_whitespace(values), pa.array(list(self.rewrites)))
        return pc.if_else(is_listed, self.cleaned(values), values)

    def is_missing(self, cleaned: pa.Array) -> Mask:
        """Tells which rows are missing. A list is missing if none of its items is present."""
        return ~arrays.any_item(cleaned, lambda items: ~self.type.missing(items))

    def has_gaps(self, cleaned: pa.Array) -> Mask:
        """Tells which rows are missing, or are lists with a missing item."""
        return arrays.any_item(cleaned, self.type.missing)

    def categories(self, cleaned: pa.Array) -> pa.Array:
        """Returns the values as text, with "" where they are missing."""
        return arrays.map_items(cleaned, self.type.categories)


def inputs_for(columns: Iterable[RawColumn]) -> list[RawColumn]:
    """Returns the inputs of the graph that some columns need, each once."""
    return list({source.name: source for column in columns for source in column.inputs}.values())


def raw_table(rows: pa.Table, columns: Iterable[RawColumn]) -> pa.Table:
    """Returns the `columns` that the parsed rows have, as their raw tensors hold them."""
    names = set(rows.column_names)
    present = [column for column in columns if column.name in names]
    return pa.table({column.name: column.to_raw(rows[column.name]) for column in present})
