"""Runs a saved graph on Arrow data, with TensorFlow alone."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.lazy import Tensor, tf


class SavedGraph:
    """A loaded `transform_fn/`."""

    def __init__(self, path: str) -> None:
        self._module = tf.saved_model.load(path)
        self._function = self._module.transform_fn
        self.inputs: list[str] = list(self._function.structured_input_signature[0][0])

    def apply(self, table: pa.Table, batch_rows: int) -> Iterator[dict[str, NDArray[np.generic]]]:
        """Yields the stored features of a table of raw columns, a batch at a time."""
        inputs = {name: _to_tensor(table[name].combine_chunks()) for name in self.inputs}
        for start in range(0, table.num_rows, batch_rows):
            batch = inputs
            if batch_rows < table.num_rows:
                batch = {name: values[start : start + batch_rows] for name, values in batch.items()}
            yield {name: values.numpy() for name, values in self._function(batch).items()}


def _to_tensor(array: pa.Array) -> Tensor:
    if not pa.types.is_dictionary(array.type):
        return tf.constant(array.to_numpy())
    # A string reaches TensorFlow only as a Python object, so only the distinct ones go that way.
    distinct = array.dictionary.cast(pa.binary()).to_numpy(zero_copy_only=False)
    return tf.gather(tf.constant(distinct, tf.string), array.indices.to_numpy())
