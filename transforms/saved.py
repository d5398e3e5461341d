"""Runs a saved graph, with TensorFlow alone."""

import functools
from collections.abc import Collection, Iterator, Mapping

import pyarrow as pa

from transforms import tensors
from transforms.lazy import Tensor, tf


class SavedGraph:
    """A loaded `transform_fn/`.

    Attributes:
        inputs: The spec of each raw tensor.
        outputs: A symbolic tensor for each feature.
    """

    def __init__(self, path: str) -> None:
        self.path, self.module = path, tf.saved_model.load(path)
        self._function = self.module.transform_fn
        self.inputs = dict(self._function.structured_input_signature[0][0])
        self.outputs = dict(self._function.structured_outputs)

    @functools.cached_property
    def sources(self) -> dict[str, frozenset[str]]:
        """The inputs that each output is computed from."""
        placeholders = iter(self._function.graph.inputs)
        reached = {
            next(placeholders).op.name: frozenset([name])
            for name in sorted(self.inputs)
            for _ in tf.nest.flatten(self.inputs[name], expand_composites=True)
        }
        for op in self._function.graph.get_operations():
            if op.name not in reached:
                found = [reached[one.op.name] for one in op.inputs]
                reached[op.name] = found[0] if len(found) == 1 else frozenset().union(*found)
        results = iter(self._function.graph.outputs)
        return {
            name: frozenset().union(
                *(
                    reached[next(results).op.name]
                    for _ in tf.nest.flatten(self.outputs[name], expand_composites=True)
                )
            )
            for name in sorted(self.outputs)
        }

    def outputs_of(self, given: Collection[str]) -> list[str]:
        """Returns the outputs that need no input but those given."""
        if not (absent := self.inputs.keys() - set(given)):
            return sorted(self.outputs)
        return [name for name, sources in self.sources.items() if not sources & absent]

    def __call__(self, raw: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Returns the features of raw tensors. Those of a column that is left out are left out."""
        inputs = {name: raw.get(name) for name in self.inputs}
        if absent := [name for name in inputs if name not in raw]:
            rows = tensors.row_count(next(iter(raw.values())))
            inputs |= {name: tensors.all_missing(self.inputs[name], rows) for name in absent}
        outputs = self._function(inputs)
        return {name: outputs[name] for name in self.outputs_of(raw)}

    def raw_tensors(self, table: pa.Table) -> dict[str, Tensor]:
        names = [name for name in table.column_names if name in self.inputs]
        return {name: tensors.from_arrow(table[name], self.inputs[name]) for name in names}

    def apply(self, table: pa.Table, batch_rows: int) -> Iterator[dict[str, tensors.Values]]:
        """Yields the stored features of a table of raw columns, a batch at a time."""
        inputs = self.raw_tensors(table)
        for start in range(0, table.num_rows, batch_rows):
            batch = inputs
            if batch_rows < table.num_rows:
                batch = {name: values[start : start + batch_rows] for name, values in batch.items()}
            yield {name: tensors.to_numpy(values) for name, values in self(batch).items()}
