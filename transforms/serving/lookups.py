"""A side table inside a served model, so that a request need hold only its key."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa

from transforms.columns import tensors
from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.graph import evaluation
from transforms.lazy import Tensor, tf
from transforms.ops.base import KEY_SEPARATOR
from transforms.serving.checks import require
from transforms.sql.evaluating import with_derived


class Lookup:
    """Finds the raw values that a join has added to rows.

    Args:
        key: The key's columns, each a column of the request or derived from the request.
        table: Raw values. The first column is the key as text, and the first row is all missing.
        columns: The table's other columns.
        rejects: Whether a key that the table lacks fails the request.
    """

    def __init__(
        self,
        key: Sequence[RawColumn],
        table: pa.Table,
        columns: Sequence[RawColumn],
        *,
        rejects: bool,
    ) -> None:
        self.key, self.columns = key, {column.name: column for column in columns}
        self._table, self._rejects = table, rejects
        self._values: dict[str, Tensor] = {}
        keys = tensors.from_flat(table.column(0).combine_chunks())
        self.rows = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys, np.arange(len(table))), default_value=0
        )

    def __call__(self, raw: Mapping[str, Tensor], names: Collection[str]) -> dict[str, Tensor]:
        """Looks up each row of a request, and returns the table's columns that are in `names`."""
        raw = with_derived(raw, self.key)
        parts = [evaluation.read_items(raw[column.name], column, "text") for column in self.key]
        keys = tf.strings.join(parts, KEY_SEPARATOR)
        rows = self.rows.lookup(keys)
        if self._rejects:
            subject = " and ".join(repr(column.name) for column in self.key)
            rows = require(
                rows, rows > 0, f"Column {subject} has no match in its side table:", keys
            )
        return {name: tf.gather(self._column(name), rows) for name in self.columns if name in names}

    def _column(self, name: str) -> Tensor:
        if name not in self._values:
            with tf.init_scope():  # Both signatures then share one constant.
                self._values[name] = tensors.from_arrow(self._table[name], self.columns[name].spec)
        return self._values[name]


class Lookups:
    """The lookups that some inputs of the graph need. A lookup may give a later lookup's key.

    Attributes:
        request: The columns that a request must have, given these lookups.
    """

    def __init__(self, lookups: Sequence[Lookup], inputs: Collection[str]) -> None:
        self._names, self.needed = set(inputs), list[Lookup]()
        for lookup in reversed(lookups):
            if self._names & lookup.columns.keys():
                self._names |= {column.name for column in inputs_for(lookup.key)}
                self.needed.insert(0, lookup)
        self.request = sorted(self._names.difference(*(lookup.columns for lookup in lookups)))

    def __call__(self, request: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Returns a request's raw tensors, with the looked-up columns added."""
        raw = dict(request)
        for lookup in self.needed:
            raw |= lookup(raw, self._names)
        return raw
