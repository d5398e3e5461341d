"""Saves a graph, with or without a model after it, with the signatures of TensorFlow Serving."""

import keyword
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from transforms.columns.raw_column import RawColumn
from transforms.features.stored import StoredFeatures
from transforms.graph.loading import SavedGraph
from transforms.lazy import Tensor, tf
from transforms.serving import examples, requests
from transforms.serving.lookups import Lookup
from transforms.serving.responding import Head, Responder
from transforms.serving.rules import RequestRules


def servable(
    graph: SavedGraph, features: StoredFeatures, labels: Collection[str]
) -> StoredFeatures:
    """Returns the features that need no label and no weight, given the labels' columns."""
    computable = graph.outputs_of(graph.inputs.keys() - set(labels))
    stored = {name: features[name] for name in computable if name in features}
    return {name: feature for name, feature in stored.items() if not feature.targets}


ParseCells = Callable[[Tensor, str], Tensor]
"""Makes the raw tensor of a column, given its cells and its name."""


def save(
    graph: SavedGraph,
    columns: Mapping[str, RawColumn],
    features: StoredFeatures,
    path: str,
    rules: RequestRules,
    side_tables: Sequence[Lookup] = (),
    head: Head | None = None,
    parse_cells: ParseCells | None = None,
) -> None:
    """Writes a SavedModel that takes the columns that `features` need, and no others.

    Its signatures are `serving_default`, for a tensor of each column, `serving_examples`, for
    serialized tf.Examples, and given `parse_cells` also `serving_strings`, for text cells.

    Args:
        features: The manifest's entries for the features to compute.
        side_tables: The tables whose columns are looked up, so that a request needs only the keys.
        head: Computes the response from the features, and is also saved as the function `answer`.
            By default the response is the features, with lists padded.
    """
    respond = Responder(graph, columns, features, rules, side_tables, head)
    needed = respond.needed
    lengths = {name: f"{name}_length" for name in needed if name in rules.with_lengths}
    lengths = {name: key for name, key in lengths.items() if columns[name].is_ragged}

    def from_raw(raw: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return respond({name: requests.checked(raw[name], columns[name]) for name in raw})

    def from_tensors(*tensors: Tensor) -> dict[str, Tensor]:
        given = dict(zip([*needed, *lengths.values()], tensors, strict=True))
        return from_raw(
            {
                name: requests.from_request(
                    given[name], columns[name], given.get(lengths.get(name, ""))
                )
                for name in needed
            }
        )

    def from_examples(serialized: Tensor) -> dict[str, Tensor]:
        return from_raw(examples.parsed(serialized, needed, columns, rules.prepared))

    aliases = _aliases([*needed, *lengths.values()])
    specs = [requests.request_spec(columns[name], aliases[name]) for name in needed]
    specs += [tf.TensorSpec([None], tf.int64, aliases[name]) for name in lengths.values()]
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
    module.graph, module.answer = graph.module, respond.answer
    module.tracked = [
        *(head.tracked if head else ()),
        *(own.rows for own in respond.lookups.needed),
    ]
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
