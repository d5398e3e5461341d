"""Runs a saved graph, with TensorFlow alone."""

import functools
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import pyarrow as pa

from transforms.columns import tensors
from transforms.lazy import Tensor, import_in_turn, tf

_TEXT_OPS = (
    b"TFText>",
    b"NormalizeUTF8",
    b"CaseFoldUTF8",
    b"SentencepieceOp",
    b"TokenizeWithOffsets",
)
_COPYING_OPS = frozenset(
    ["Identity", "Cast", "Reshape", "ExpandDims", "Squeeze", "Pack", "ConcatV2", "StridedSlice"]
)
_TESTING_OPS = frozenset(
    [
        *("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"),
        *("Maximum", "Minimum", "ClipByValue", "Relu"),
        *("AsString", "LookupTableFindV2", "OneHot"),
        *("PartitionedCall", "StatefulPartitionedCall", "StatelessIf", "If"),
    ]
)
"""The ops that can tell a missing int from a number. A called function is taken to be able to."""


def required_modules(folder: Path) -> list[str]:
    """Returns the modules that define a saved graph's ops: tensorflow-text, or none."""
    graph = (folder / "saved_model.pb").read_bytes()
    return ["tensorflow_text"] if any(name in graph for name in _TEXT_OPS) else []


class SavedGraph:
    """A loaded `transform_fn/`.

    Attributes:
        assets: The folder of its vocabularies.
        inputs: The spec of each raw tensor.
        outputs: The spec of each feature.
    """

    def __init__(self, path: str, requires: Collection[str]) -> None:
        # The names may come from a manifest, which must not choose what is imported.
        if "tensorflow_text" in requires:
            import_in_turn("tensorflow_text")
        self.module, self.assets = tf.saved_model.load(path), f"{path}/assets"
        self._function = self.module.transform_fn
        self.inputs = dict(self._function.structured_input_signature[0][0])
        self.outputs = dict(self._function.structured_outputs)

    @functools.cached_property
    def sources(self) -> dict[str, frozenset[str]]:
        """The inputs that each output is computed from."""
        reached = {op_name: frozenset([name]) for op_name, name in self._input_ops.items()}
        for op in self._function.graph.get_operations():
            if op.name not in reached:
                reached[op.name] = _union(reached[tensor.op.name] for tensor in op.inputs)
        return {
            name: _union(reached[op_name] for op_name in op_names)
            for name, op_names in self._output_ops.items()
        }

    def outputs_without_test_of(self, column: str) -> list[str]:
        """Returns the outputs that read an input, and depend on no comparison or lookup of it."""
        copies = {op_name for op_name, name in self._input_ops.items() if name == column}
        tested: set[str] = set()
        for op in self._function.graph.get_operations():
            operands = {tensor.op.name for tensor in op.inputs}
            if operands & copies and op.type in _COPYING_OPS:
                copies.add(op.name)
            if operands & tested or (operands & copies and op.type in _TESTING_OPS):
                tested.add(op.name)
        return [
            name
            for name, op_names in self._output_ops.items()
            if column in self.sources[name] and tested.isdisjoint(op_names)
        ]

    def sources_of(self, outputs: Iterable[str]) -> frozenset[str]:
        """Returns the inputs that some outputs are computed from."""
        return _union(self.sources[name] for name in outputs)

    def outputs_of(self, given: Collection[str]) -> list[str]:
        """Returns the outputs that can be computed from the `given` inputs alone."""
        absent = self.inputs.keys() - set(given)
        if not absent:
            return sorted(self.outputs)
        return [name for name, sources in self.sources.items() if not sources & absent]

    def __call__(self, raw: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Returns the features of raw tensors, except features that need an absent column."""
        inputs = {name: raw.get(name) for name in self.inputs}
        if absent := [name for name in inputs if name not in raw]:
            rows = tensors.row_count(next(iter(raw.values())))
            inputs |= {name: tensors.all_missing(self.inputs[name], rows) for name in absent}
        outputs = self._function(inputs)
        return {name: outputs[name] for name in self.outputs_of(raw)}

    def inlined(self, raw: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Copies the saved ops into the graph that is being traced, and returns their outputs.

        A function call would be a single op, so every output would seem to need every input.
        """
        graph = self._function.graph
        flat_inputs = tf.nest.flatten(
            {name: raw[name] for name in self.inputs}, expand_composites=True
        )
        feeds = map(tf.identity, [*flat_inputs, *self._function.captured_inputs])
        results = tf.graph_util.import_graph_def(
            graph.as_graph_def(),
            input_map={tensor.name: feed for tensor, feed in zip(graph.inputs, feeds, strict=True)},
            return_elements=[tensor.name for tensor in graph.outputs],
        )
        for result, output in zip(results, graph.outputs, strict=True):
            result.set_shape(output.shape)
        return tf.nest.pack_sequence_as(self.outputs, results, expand_composites=True)

    def raw_tensors(self, columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> dict[str, Tensor]:
        """Converts parsed columns to what the graph takes."""
        return {
            name: tensors.from_arrow(array, self.inputs[name]) for name, array in columns.items()
        }

    def apply(self, table: pa.Table, *, once_each: bool = False) -> dict[str, tensors.Values]:
        """Returns the stored features of a table of raw columns.

        Args:
            once_each: Transform only the distinct values of a dictionary-encoded column, unless a
                feature mixes it with another. It is not for a graph that draws random numbers.
        """
        columns = {name: table[name] for name in table.column_names if name in self.inputs}
        positions = {}
        for name in self._unmixed & columns.keys() if once_each else ():
            if pa.types.is_dictionary(columns[name].type):
                encoded = columns[name].combine_chunks()
                if len(encoded.dictionary) < len(encoded):
                    columns[name], positions[name] = encoded.dictionary, encoded.indices.to_numpy()
        outputs = self(self.raw_tensors(columns))
        features = {name: tensors.to_numpy(values) for name, values in outputs.items()}
        for name in features if positions else ():
            for source in self.sources[name] & positions.keys():
                features[name] = features[name][positions[source]]
        return features

    @functools.cached_property
    def _input_ops(self) -> dict[str, str]:
        """The input that each placeholder belongs to, by the placeholder's name."""
        placeholders = iter(self._function.graph.inputs)
        return {
            next(placeholders).op.name: name
            for name in sorted(self.inputs)
            for _ in tf.nest.flatten(self.inputs[name], expand_composites=True)
        }

    @functools.cached_property
    def _output_ops(self) -> dict[str, list[str]]:
        """The names of the ops that give each output's tensors."""
        results = iter(self._function.graph.outputs)
        return {
            name: [
                next(results).op.name
                for _ in tf.nest.flatten(self.outputs[name], expand_composites=True)
            ]
            for name in sorted(self.outputs)
        }

    @functools.cached_property
    def _unmixed(self) -> set[str]:
        mixed = {sources for sources in self.sources.values() if len(sources) > 1}
        return set(self.inputs).difference(*mixed)


def _union(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    """Returns the union, without a copy if all the sets are equal.

    Thousands of outputs may come from one block, and they then share one set.
    """
    distinct = set(sets)
    return distinct.pop() if len(distinct) == 1 else frozenset().union(*distinct)
