"""Computes the response to a request, whichever signature has brought it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.columns.tensors import all_missing, row_count
from transforms.features.stored import StoredFeatures, decoded, pad_ids
from transforms.graph.loading import SavedGraph
from transforms.lazy import Tensor, tf
from transforms.serving import composing, images, requests
from transforms.serving.grouping import Grouping
from transforms.serving.lookups import Lookup, Lookups
from transforms.serving.rules import RequestRules, without_missing_ints

Answer = Callable[[dict[str, Tensor], dict[str, Tensor], Tensor], dict[str, Tensor]]
"""Takes the rows' stored features, some of their raw columns, and the bounds of their records."""


@dataclass(frozen=True)
class Head:
    """A model after the graph.

    Attributes:
        columns: The raw columns that `answer` takes.
        tracked: The variables and tables that it uses.
        grouping: How the rows of a request make records, unless each row is one.
    """

    answer: Answer
    columns: Sequence[str] = ()
    tracked: Sequence[Any] = ()
    grouping: Grouping | None = None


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


class Responder:
    """Turns the raw tensors of a request into its response.

    Attributes:
        needed: The columns that a request must have.
        answer: The head as a function, which the signatures share.
    """

    def __init__(
        self,
        graph: SavedGraph,
        columns: Mapping[str, RawColumn],
        features: StoredFeatures,
        rules: RequestRules,
        side_tables: Sequence[Lookup],
        head: Head | None,
    ) -> None:
        self._graph, self._columns, self._features = graph, columns, features
        self._rules, self._grouping = rules, head.grouping if head else None
        self._head_columns = head.columns if head else ()
        placing = inputs_for(self._grouping.columns) if self._grouping else []
        beside_graph = {*self._head_columns, *(column.name for column in placing)}
        self.lookups = Lookups(side_tables, inputs_of(features, graph, columns) | beside_graph)
        self.needed = self.lookups.request
        text = [tf.TensorSpec([None], tf.string)]
        self._compose = tf.function(composing.composed, text, autograph=False)
        specs = [
            {name: _spec_of(graph.outputs[name]) for name in features}
            | (self._grouping.feature_specs if self._grouping else {}),
            {name: columns[name].spec for name in self._head_columns},
            tf.TensorSpec([None], tf.int64),
        ]
        self.answer = tf.function(head.answer, specs, autograph=False) if head else None

    def __call__(self, request: Mapping[str, Tensor]) -> dict[str, Tensor]:
        raw, rows = self.lookups(self._tidied(request)), row_count(request[self.needed[0]])
        bounds, keys, of_arranging = tf.range(rows + 1), {}, {}
        if self._grouping:
            arranged = self._grouping.arrange(raw, rows)
            raw, bounds, of_arranging = arranged.raw, arranged.bounds, arranged.features
            rows = bounds[-1]
            names = (column.name for column in inputs_for(self._grouping.keys))
            keys = {name: tf.gather(raw[name], bounds[:-1]) for name in names}
        unused = self._graph.sources_of(self._features) - raw.keys()
        outputs = self._graph(
            raw | {name: all_missing(self._columns[name].spec, rows) for name in unused}
        )
        features = {name: _ragged_if_sparse(outputs[name]) for name in self._features}
        features = without_missing_ints(features, self._features)
        if self.answer:
            head_columns = {name: raw[name] for name in self._head_columns}
            return keys | self.answer(features | of_arranging, head_columns, bounds)
        padding = pad_ids(self._features)
        return {
            name: values.to_tensor(padding.get(name))
            if isinstance(values, tf.RaggedTensor)
            else values
            for name, values in decoded(features, self._features).items()
        }

    def _tidied(self, request: Mapping[str, Tensor]) -> dict[str, Tensor]:
        tidied = requests.with_composed_text(request, self._columns, self._compose)
        for name, values in tidied.items():
            column = self._columns[name]
            if check := images.CHECKS.get(column.type.name):
                values = check(values, name)
            tidied[name] = self._rules.applied(values, column)
        return tidied


def _ragged_if_sparse(values: Tensor) -> Tensor:
    return tf.RaggedTensor.from_sparse(values) if isinstance(values, tf.SparseTensor) else values


def _spec_of(output: Any) -> Any:
    """Returns the spec of a graph's output for any number of rows. A sparse one is ragged."""
    if isinstance(output, tf.SparseTensorSpec):
        return tf.RaggedTensorSpec([None, None], output.dtype)
    shape = [None, *output.shape[1:]]
    if isinstance(output, tf.RaggedTensorSpec):
        return tf.RaggedTensorSpec(shape, output.dtype, output.ragged_rank)
    return tf.TensorSpec(shape, output.dtype)
