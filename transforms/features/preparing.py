"""Runs the ops that have no TensorFlow form. The graph takes their prepared columns as inputs."""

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
    """Yields each prepared column with its name, and then the `cut_column`."""
    yield from zip((column.name for column in feature.prepared), values.columns, strict=True)
    yield cut_column(feature), pa.array(values.is_cut.astype(np.int8))


def cut_column(feature: Feature) -> str:
    """Returns the name of the column that flags cut rows. No file's column has such a name."""
    return f"\0{feature.name} is cut"


def in_pieces(rows: pa.Table, columns: Sequence[str]) -> tuple[pa.Table, Ints]:
    """Makes one row for each piece in the list `columns`, and repeats the other columns.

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
    """Expands `found`, a mask of the rows that `among` selects, to a mask of all rows.

    With `among` [1, 0, 1], the mask [0, 1] becomes [0, 0, 1].
    """
    whole = np.zeros(len(among), bool)
    whole[among] = found
    return whole
