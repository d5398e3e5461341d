"""Saves a graph, with or without a model after it, for TensorFlow Serving."""

import functools
import keyword
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.columns.tensors import all_missing, in_shape, row_count
from transforms.features.stored import StoredFeatures, decoded, pad_ids
from transforms.graph.loading import SavedGraph
from transforms.lazy import Tensor, tf
from transforms.serving import requests
from transforms.serving.lookups import Lookup, Lookups

Head = Callable[[dict[str, Tensor]], dict[str, Tensor]]


def servable(
    graph: SavedGraph, features: StoredFeatures, labels: Collection[str]
) -> StoredFeatures:
    """Returns the features that need no label and no weight, given the labels' columns."""
    computable = graph.outputs_of(graph.inputs.keys() - set(labels))
    stored = {name: features[name] for name in computable if name in features}
    return {name: feature for name, feature in stored.items() if not feature.targets}


ParseCells = Callable[[Tensor, str], Tensor]
"""Makes the raw tensor of a column, given its cells and its name."""


def inputs_of(
    features: StoredFeatures, graph: SavedGraph, columns: Mapping[str, RawColumn]
) -> set[str]:
    """Returns the inputs of the graph that some features depend on.

    The graph itself names too many, since it computes a block of number columns at once.
    """
    inputs: set[str] = set()
    for name, feature in features.items():
        declared = inputs_for(columns[source] for source in feature.prepared or feature.columns)
        inputs |= {column.name for column in declared} or graph.sources[name]
    return inputs


def save(
    graph: SavedGraph,
    columns: Mapping[str, RawColumn],
    features: StoredFeatures,
    path: str,
    head: Head | None = None,
    tracked: Sequence[Any] = (),
    side_tables: Sequence[Lookup] = (),
    parse_cells: ParseCells | None = None,
) -> None:
    """Writes a SavedModel that takes the columns that `features` need, and no others.

    Its signatures are `serving_default`, for a tensor of each column, `serving_examples`, for
    serialized tf.Examples, and given `parse_cells` also `serving_strings`, for text cells.

    Args:
        features: The manifest's entries for the features to compute.
        head: Computes the response from the features. By default the response is the features,
            with lists padded.
        tracked: The variables and tables that `head` uses.
        side_tables: The tables whose columns are looked up, so that a request needs only the keys.
    """
    sources, padding = graph.sources_of(features), pad_ids(features)
    lookups = Lookups(side_tables, inputs_of(features, graph, columns))
    needed = lookups.request

    def respond(request: Mapping[str, Tensor]) -> dict[str, Tensor]:
        raw, rows = lookups(request), row_count(request[needed[0]])
        unused = {name: all_missing(columns[name].spec, rows) for name in sources - raw.keys()}
        outputs = graph(raw | unused)
        computed = decoded({name: outputs[name] for name in features}, features)
        if head:
            return head(computed)
        return {name: _dense(values, padding.get(name)) for name, values in computed.items()}

    def from_raw(raw: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return respond({name: requests.checked(raw[name], columns[name]) for name in raw})

    def from_tensors(*tensors: Tensor) -> dict[str, Tensor]:
        pairs = zip(needed, tensors, strict=True)
        return from_raw(
            {name: requests.from_request(values, columns[name]) for name, values in pairs}
        )

    def from_examples(examples: Tensor) -> dict[str, Tensor]:
        # Without the cache, each column adds a default of its own to the graph.
        parser = functools.cache(requests.example_feature)
        kinds = {name: (columns[name].type, columns[name].shape) for name in needed}
        parsed = tf.io.parse_example(examples, {name: parser(*kinds[name]) for name in needed})
        return from_raw({name: in_shape(parsed[name], columns[name].shape) for name in needed})

    aliases = _aliases(needed)
    specs = [requests.request_spec(columns[name], aliases[name]) for name in needed]
    signatures = {
        "serving_default": tf.function(from_tensors, specs, autograph=False),
        "serving_examples": tf.function(
            from_examples, [tf.TensorSpec([None], tf.string, "examples")], autograph=False
        ),
    }
    if parse_cells:

        def from_strings(*cells: Tensor) -> dict[str, Tensor]:
            pairs = zip(needed, cells, strict=True)
            return respond({name: parse_cells(column_cells, name) for name, column_cells in pairs})

        specs = [tf.TensorSpec([None], tf.string, aliases[name]) for name in needed]
        signatures["serving_strings"] = tf.function(from_strings, specs, autograph=False)

    module = tf.Module()
    module.graph = graph.module
    module.tracked = [*tracked, *(lookup.rows for lookup in lookups.needed)]
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, path, signatures, options)
    if renamed := {alias: name for name, alias in aliases.items() if alias != name}:
        _rename_inputs(f"{path}/saved_model.pb", renamed)


def _aliases(names: Sequence[str]) -> dict[str, str]:
    """Returns the name under which each input is saved.

    TensorFlow saves a signature only if each input's name is valid for an op and for an argument.
    """
    plain = {name: re.sub(r"\W", "_", name, flags=re.ASCII).lower() for name in names}
    counts = Counter(plain.values())
    return {
        name: name
        if re.fullmatch(r"[A-Za-z][\w.]*", name, re.ASCII)
        and counts[plain[name]] == 1
        and name != "self"
        and not keyword.iskeyword(name)
        else f"column{index}__{plain[name]}"
        for index, name in enumerate(names)
    }


def _rename_inputs(path: str, names: Mapping[str, str]) -> None:
    """Gives the inputs their columns' names, for TensorFlow Serving and for calls from Python."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    with tf.io.gfile.GFile(path, "rb") as file:
        model = SavedModel.FromString(file.read())
    for signature in model.meta_graphs[0].signature_def.values():
        for alias in names.keys() & set(signature.inputs):
            signature.inputs[names[alias]].CopyFrom(signature.inputs[alias])
            del signature.inputs[alias]
    for node in model.meta_graphs[0].object_graph_def.nodes:
        if arguments := node.bare_concrete_function.argument_keywords:
            arguments[:] = [names.get(argument, argument) for argument in arguments]
    with tf.io.gfile.GFile(path, "wb") as file:
        file.write(model.SerializeToString())


def _dense(values: Tensor, padding: int | None) -> Tensor:
    """Returns the values as a dense tensor, the only kind that a signature can return."""
    if isinstance(values, tf.SparseTensor):
        return tf.sparse.to_dense(values)
    return values.to_tensor(padding) if isinstance(values, tf.RaggedTensor) else values
