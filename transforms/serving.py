"""Saves a graph, with or without a model after it, for TensorFlow Serving."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from transforms.column_types.base import ColumnType
from transforms.column_types.raw_column import RawColumn
from transforms.lazy import Tensor, tf
from transforms.lookups import Lookup, Lookups
from transforms.saved.loading import SavedGraph
from transforms.stored import StoredFeatures, decoded, pad_ids
from transforms.tensors import in_shape

Head = Callable[[dict[str, Tensor]], dict[str, Tensor]]


def servable(
    graph: SavedGraph, features: StoredFeatures, labels: Collection[str]
) -> StoredFeatures:
    """Returns the features that need no label and no weight, given the labels' columns."""
    computable = graph.outputs_of(graph.inputs.keys() - set(labels))
    stored = {name: features[name] for name in computable if name in features}
    return {name: feature for name, feature in stored.items() if not feature.targets}


def save(
    graph: SavedGraph,
    columns: Mapping[str, RawColumn],
    features: StoredFeatures,
    path: str,
    head: Head | None = None,
    tracked: Sequence[Any] = (),
    side_tables: Sequence[Lookup] = (),
) -> None:
    """Writes a SavedModel that takes the columns that `features` need, and no others.

    Its signatures are `serving_default`, for a tensor of each column, and `serving_examples`, for
    serialized tf.Examples.

    Args:
        features: The manifest's entries of those to compute.
        head: Makes the answer of the features. By default they are the answer, with lists padded.
        tracked: The variables and tables that `head` uses.
        side_tables: Those whose columns are looked up, so that a request has their keys instead.
    """
    lookups = Lookups(side_tables, graph.sources_of(features))
    needed = lookups.request
    specs, padding = {name: columns[name].spec for name in needed}, pad_ids(features)

    def answer(raw: Mapping[str, Tensor]) -> dict[str, Tensor]:
        outputs = graph(lookups(raw))
        found = decoded({name: outputs[name] for name in features}, features)
        if head:
            return head(found)
        return {name: _dense(values, padding.get(name)) for name, values in found.items()}

    def from_tensors(*given: Tensor) -> dict[str, Tensor]:
        pairs = zip(needed, given, strict=True)
        return answer({name: _unpadded(values, columns[name]) for name, values in pairs})

    def from_examples(examples: Tensor) -> dict[str, Tensor]:
        parser = functools.cache(_parser)  # Or each column adds a default of its own to the graph.
        kinds = {name: (columns[name].type, columns[name].shape) for name in needed}
        parsed = tf.io.parse_example(examples, {name: parser(*kinds[name]) for name in needed})
        return answer({name: in_shape(parsed[name], columns[name].shape) for name in needed})

    aliases = _aliases(needed)
    named = [tf.TensorSpec(one.shape, one.dtype, aliases[name]) for name, one in specs.items()]
    module = tf.Module()
    module.graph = graph.module
    module.tracked = [*tracked, *(lookup.rows for lookup in lookups.needed)]
    signatures = {
        "serving_default": tf.function(from_tensors, named, autograph=False),
        "serving_examples": tf.function(
            from_examples, [tf.TensorSpec([None], tf.string, "examples")], autograph=False
        ),
    }
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, path, signatures, options)
    if renamed := {alias: name for name, alias in aliases.items() if alias != name}:
        _rename_inputs(f"{path}/saved_model.pb", renamed)


def _aliases(names: Sequence[str]) -> dict[str, str]:
    """TensorFlow saves a signature only if each input's name could be an op's, in any case."""
    plain = {name: re.sub(r"\W", "_", name, flags=re.ASCII).lower() for name in names}
    counts = Counter(plain.values())
    return {
        name: name
        if re.fullmatch(r"[A-Za-z][\w.]*", name, re.ASCII) and counts[plain[name]] == 1
        else f"column{index}__{plain[name]}"
        for index, name in enumerate(names)
    }


def _rename_inputs(path: str, names: Mapping[str, str]) -> None:
    """Gives the inputs their columns' names, for TensorFlow Serving and for calls from Python."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    with tf.io.gfile.GFile(path, "rb") as file:
        model = SavedModel.FromString(file.read())
    inputs = model.meta_graphs[0].signature_def["serving_default"].inputs
    for alias, name in names.items():
        inputs[name].CopyFrom(inputs[alias])
        del inputs[alias]
    for node in model.meta_graphs[0].object_graph_def.nodes:
        if keywords := node.bare_concrete_function.argument_keywords:
            keywords[:] = [names.get(keyword, keyword) for keyword in keywords]
    with tf.io.gfile.GFile(path, "wb") as file:
        file.write(model.SerializeToString())


def _dense(values: Tensor, padding: int | None) -> Tensor:
    """A signature can return only dense tensors."""
    if isinstance(values, tf.SparseTensor):
        return tf.sparse.to_dense(values)
    return values.to_tensor(padding) if isinstance(values, tf.RaggedTensor) else values


def _unpadded(values: Tensor, column: RawColumn) -> Tensor:
    """A request pads each list to the longest with missing values."""
    if not column.is_ragged:
        return values
    present = ~column.type.is_missing(values)
    present = tf.reduce_any(present, list(range(2, values.shape.rank)))
    ends = tf.where(present, tf.range(tf.shape(present, tf.int64)[1]) + 1, 0)
    return tf.RaggedTensor.from_tensor(values, tf.maximum(tf.reduce_max(ends, axis=1), 0))


def _parser(kind: ColumnType, shape: tuple[int | None, ...]) -> Any:
    if None in shape:
        return tf.io.RaggedFeature(kind.dtype, row_splits_dtype=tf.int64)
    default = tf.constant(kind.missing_value, kind.dtype, shape)
    return tf.io.FixedLenFeature(shape, default.dtype, default)
