"""Runs the ops that TensorFlow cannot, whose results are inputs of the graph: prepared columns."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask
from transforms.features.dag import Feature
from transforms.ops.interfaces import PreparedValues
from transforms.pretrained.tokenizer import Tokenizer

Tokenizers = Mapping[str, Tokenizer]
"""The tokenizer of each feature that has a pretrained one."""


def prepare(feature: Feature, rows: pa.Table, tokenizer: Tokenizer) -> PreparedValues:
    """Runs a feature's op on parsed rows."""
    texts = [column.as_written(rows[column.name]) for column in feature.inputs]
    assert feature.pretrained
    return feature.pretrained.prepare(texts, tokenizer)


def columns_of(feature: Feature, values: PreparedValues) -> Iterator[tuple[str, pa.Array]]:
    """Yields the prepared columns by name, and then the one that tells which rows were cut."""
    yield from zip((column.name for column in feature.prepared), values.columns, strict=True)
    yield cut_column(feature), pa.array(values.is_cut.astype(np.int8))


def cut_column(feature: Feature) -> str:
    """Returns a name that no file's column has."""
    return f"\0{feature.name} is cut"


def in_pieces(rows: pa.Table, columns: Sequence[str]) -> tuple[pa.Table, Ints]:
    """Makes a row of each piece that some columns list, with all other columns repeated.

    It also returns the bounds between the pieces of one row and those of the next.
    """
    _, bounds = arrays.unlisted(rows[columns[0]])
    owners = np.repeat(np.arange(len(rows)), np.diff(bounds))
    repeated = {
        name: arrays.flat(rows[name]).flatten() if name in columns else rows[name].take(owners)
        for name in rows.column_names
    }
    return pa.table(repeated), bounds


def scattered(found: Mask, among: Mask) -> Mask:
    """Given a mask of the rows that `among` has selected, returns the same one of all rows."""
    whole = np.zeros(len(among), bool)
    whole[among] = found
    return whole
