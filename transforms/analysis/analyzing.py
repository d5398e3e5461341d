"""Computes an analyzer's summary of one bucket of train, by running the ops before it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from transforms.columns import TYPES, arrays, tensors
from transforms.columns.raw_column import RawColumn
from transforms.features.dag import Analyzer, Dag, Feature, Node
from transforms.fitting import FittedValues, Fitting
from transforms.graph import evaluation
from transforms.lazy import Tensor, tf
from transforms.sql.evaluating import table_with_derived
from transforms.summaries.base import TrainValues


@dataclass(frozen=True)
class TrainBucket:
    """The raw rows of one bucket of train: bucket number `index`, out of `count` buckets."""

    rows: pa.Table
    index: int = 0
    count: int = 1

    def for_analyzers(self, analyzers: Iterable[Analyzer], dag: Dag) -> "TrainBucket":
        """Returns the bucket with the derived columns that the analyzers depend on."""
        nodes = [node for analyzer in analyzers for node in analyzer.inputs]
        features = [*map(dag.feature_of, nodes), *(node.label for node in nodes if node.label)]
        columns = [column for feature in features for column in feature.columns]
        return replace(self, rows=table_with_derived(self.rows, columns))

    def sample(self, rows: int | None) -> pa.Table:
        """Returns this bucket's share of a sample of `rows` train rows. None means all rows."""
        if rows is None:
            return self.rows
        return self.rows[: rows // self.count + (self.index < rows % self.count)]


def summarise(
    analyzer: Analyzer, bucket: TrainBucket, dag: Dag, fitted: evaluation.Fitted
) -> Iterator[Any]:
    """Yields the summary's state for one bucket: one state, or one for each channel."""
    summary, channels = analyzer.summary, analyzer.inputs[0].channels
    rows = bucket.sample(summary.sample_rows)
    if any(_reads_rows(node, dag) for node in analyzer.inputs):
        state = summary.start()
        for node in analyzer.inputs:
            values = _values_with_row_context(node, rows, dag, fitted)
            state = summary.add(state, replace(values, bucket=bucket.index))
        yield state
        return
    sources = [_source(dag.feature_of(node), rows, fitted) for node in analyzer.inputs]
    for channel in range(channels or 1):
        state = summary.start()
        for node, (items, column) in zip(analyzer.inputs, sources, strict=True):
            path = dag.summarised_path(node)
            path_fitted = {step.id: fitted[step.id] for step in path}
            if channels:
                path_fitted = {key: values.channel(channel) for key, values in path_fitted.items()}
            channel_items = items[channel::channels] if channels else items
            values, unusable = _values_reaching(node, channel_items, column, dag, path_fitted)
            state = summary.add(state, TrainValues(values, len(rows), unusable, bucket.index))
        yield state


def inputs_of(node: Node, rows: pa.Table, dag: Dag, fitted: evaluation.Fitted) -> Tensor:
    """Returns the tensor that a node's op takes in the graph, given raw rows."""
    feature = dag.feature_of(node)
    rows = table_with_derived(rows, feature.columns)
    raw, upstream = _tensors(feature, rows, fitted)
    values = evaluation.read(feature, raw, upstream)
    return evaluation.input_of(
        node, evaluation.run(feature.nodes[: node.id[1]], values, fitted, raw)
    )


def outside_domain(feature: Feature, rows: pa.Table) -> arrays.Mask:
    """Tells which rows hold a finite number for which the `partial_nodes` are not defined."""
    assert feature.column
    values = arrays.flat(table_with_derived(rows, feature.columns)[feature.column.name])
    fitted = {
        node.id: FittedValues(feature.name, node.op.fit(Fitting(feature.name)))
        for node in feature.partial_nodes
    }

    def is_outside(items: pa.Array) -> arrays.Mask:
        numbers = _numbers(items, feature)
        results = evaluation.run(feature.partial_nodes, tf.constant(numbers), fitted, {})
        return np.isfinite(numbers) & ~np.isfinite(results)

    return arrays.any_item(values, is_outside)


def _numbers(items: pa.Array, feature: Feature) -> np.ndarray:
    """Returns what `evaluation.read` makes of the parsed items of a feature's column."""
    kind, rounded = feature.inputs[0].type, feature.reads_rounded
    return (kind.narrow if rounded else kind).numbers(items, rounded=rounded)


def _tensors(
    feature: Feature, rows: pa.Table, fitted: evaluation.Fitted
) -> tuple[evaluation.Tensors, evaluation.Tensors]:
    """Returns the raw tensors that a feature depends on, and the features that it reads."""
    raw = evaluation.raw_tensors(rows, feature.columns)
    return raw, evaluation.preprocess(raw, feature.upstream, fitted)


def _reads_rows(node: Node, dag: Dag) -> bool:
    """Whether a node, or a node before it, needs the keys or the label of each value's row."""
    return any(step.reads_rows for step in [*dag.summarised_path(node), node])


def _values_with_row_context(
    node: Node, rows: pa.Table, dag: Dag, fitted: evaluation.Fitted
) -> TrainValues:
    """Returns the values that reach a node, with the key, label and fold draw of their rows."""
    feature, path = dag.feature_of(node), dag.summarised_path(node)
    keys = labels = fold_draws = None
    if feature.column and node.op.reads == "text" and not path:  # See `_values_reaching`.
        encoded = arrays.flat(rows[feature.column.name]).dictionary_encode()
        categories = feature.column.categories(feature.column.cleaned(encoded.dictionary))
        values = categories.take(encoded.indices)
    else:
        raw, upstream = _tensors(feature, rows, fitted)
        reaching = _run_up_to(node, evaluation.read(feature, raw, upstream), dag, fitted, raw)
        values = tensors.to_arrow(reaching)
        keys = tensors.to_arrow(evaluation.keys_of(node, raw)) if node.keys else None

    if node.label:
        labels, fold_draws = (
            _labels(node.label, rows, fitted),
            rows[evaluation.FOLD_DRAWS].to_numpy(),
        )
        usable = np.isfinite(labels) if labels.dtype == np.float64 else labels >= 0
        labels, fold_draws = labels[usable], fold_draws[usable]
    elif pa.types.is_string(values.type):
        usable = arrays.lengths_of(values) > 0
    else:
        usable = np.isfinite(values.to_numpy())
    keys = None if keys is None else keys.filter(usable)
    return TrainValues(
        values.filter(usable), len(rows), keys=keys, labels=labels, fold_draws=fold_draws
    )


def _labels(label: Feature, rows: pa.Table, fitted: evaluation.Fitted) -> np.ndarray:
    """Returns a label as it is stored: ids, or else numbers as float64."""
    raw = evaluation.raw_tensors(rows, label.columns)
    stored = evaluation.preprocess(raw, [*label.upstream, label], fitted)[label.name]
    return np.asarray(stored if label.gives == "ids" else TYPES[label.gives].as_numbers(stored))


def _run_up_to(
    node: Node, values: Tensor, dag: Dag, fitted: evaluation.Fitted, raw: evaluation.Tensors
) -> Tensor:
    """Runs a node's `summarised_path` on the values that its feature reads."""
    path = dag.summarised_path(node)
    values = evaluation.run(path, values, fitted, raw)
    # A fill that is left out of the path would have converted its input to numbers.
    first_skipped = path[-1].id[1] + 1 if path else 0
    for skipped in dag.feature_of(node).nodes[first_skipped : node.id[1] + 1]:
        values = evaluation.input_of(skipped, values)
    return values


def _source(
    feature: Feature, rows: pa.Table, fitted: evaluation.Fitted
) -> tuple[pa.Array, RawColumn]:
    """Returns the raw items that a feature reads, and a column that describes those items."""
    form, kind = feature.ops[0].reads, feature.inputs[0].type
    kinds = {"numbers": TYPES["float64"], "text": TYPES["string"], "raw": kind.narrow}
    as_read = RawColumn(feature.name, kinds[form])
    if not feature.column:
        return tensors.to_arrow(evaluation.read(feature, *_tensors(feature, rows, fitted))), as_read
    items = arrays.items_of(rows[feature.column.name])
    if form == "numbers":
        return pa.array(_numbers(items, feature)), as_read
    return kind.narrow.to_raw(items), replace(feature.column, type=kind.narrow)


def _values_reaching(
    node: Node, items: pa.Array, column: RawColumn, dag: Dag, fitted: evaluation.Fitted
) -> tuple[pa.Array, int]:
    """Returns the usable values that reach a node, and how many numbers are not finite."""
    feature, path = dag.feature_of(node), dag.summarised_path(node)
    form = feature.ops[0].reads
    indices = None
    if form == "text":
        encoded = items.dictionary_encode()
        items, indices = encoded.dictionary, encoded.indices
    items = arrays.plain(items)
    is_filled = any(step.is_implied for step in path)
    if form != "text" and not is_filled:
        items = items.filter(~column.type.missing(column.cleaned(items)))

    if path:
        values = evaluation.read_items(tensors.from_flat(items), column, form)
        items = tensors.to_arrow(_run_up_to(node, values, dag, fitted, {}))
    else:  # TensorFlow is slow to take strings, and may not be imported yet.
        items = column.cleaned(items)
        items = column.categories(items) if form == "text" else items

    if pa.types.is_string(items.type):
        present = arrays.lengths_of(items) > 0
        if indices is None:
            return items.filter(present), 0
        kept = indices if present.all() else indices.filter(present[indices.to_numpy()])
        return pa.DictionaryArray.from_arrays(kept, items, safe=False), 0
    items = items if indices is None else items.take(indices)
    if not pa.types.is_floating(items.type):
        return items, 0
    finite = np.isfinite(items.to_numpy())
    return items.filter(finite), int((~finite).sum())
