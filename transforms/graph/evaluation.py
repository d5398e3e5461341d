"""Runs a DAG's ops on tensors: as the tf.Transform `preprocessing_fn`, or eagerly to fit them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

import pyarrow as pa

from transforms.columns import tensors
from transforms.columns.base import ColumnType
from transforms.columns.raw_column import RawColumn
from transforms.features import tags
from transforms.features.dag import Feature, Node, NodeId, column_type
from transforms.fitting import FittedValues
from transforms.lazy import Tensor, tf
from transforms.ops.base import FEATURE_OPTIONS, Form, RowContext, one_category
from transforms.ops.implied import FillNumbers
from transforms.ops.interfaces import Combining, NumberOp, Pretrained
from transforms.sql.evaluating import with_derived

Fitted = Mapping[NodeId, FittedValues]
Tensors = Mapping[str, Tensor]

FOLD_DRAWS = "\0fold draws"
"""The column beside train's raw values that makes supervised ops give out-of-fold values."""

_Extras = dict[str, Tensor]
"""The extra features of a path, by suffix."""


def preprocess(
    raw: Tensors, features: Sequence[Feature], fitted: Fitted, withheld: Set[str] = frozenset()
) -> dict[str, Tensor]:
    """Returns the stored features for a batch of raw tensors.

    Args:
        features: The features to compute, in dependency order.
        withheld: The columns that are unknown at serving time, such as a label's.
    """
    raw = with_derived(raw, (column for feature in features for column in feature.graph_columns))
    started = {
        name: result
        for block in _blocks(features, withheld)
        for name, result in _run_block(block, raw, fitted)
    }
    outputs: dict[str, Tensor] = {}
    for feature in features:
        if feature.pretrained:
            outputs |= _of_pretrained(feature, raw, fitted)
            continue
        if feature.name in started:
            values, extras = started[feature.name]
            nodes = feature.nodes[len(feature.block_nodes) :]
        else:
            values, extras, nodes = read(feature, raw, outputs), {}, feature.nodes
        on_items = [node for node in nodes if node.op.on_lists != "whole"]
        on_lists = nodes[len(on_items) :]
        column, source = feature.inputs[0], _sources(feature, raw, outputs)[0]
        values = _in_rows(run(on_items, values, fitted, raw, extras), column, source)
        outputs[feature.name] = run(on_lists, values, fitted, raw)
        for suffix, extra in extras.items():
            outputs[feature.extra_name(suffix)] = _in_rows(extra, column, source)
    for feature in features:
        if feature.aligned_with and feature.aligned_with in outputs:
            word_numbers = outputs[tags.word_numbers_name(feature.aligned_with)]
            outputs[feature.name] = tags.on_tokens(outputs[feature.name], word_numbers)
    return outputs


def raw_tensors(rows: pa.Table, columns: Iterable[RawColumn]) -> dict[str, Tensor]:
    """Converts some columns of parsed rows, and the `FOLD_DRAWS` if the rows have them."""
    raw = {column.name: tensors.raw_tensor(rows[column.name], column) for column in columns}
    if FOLD_DRAWS in rows.column_names:
        raw[FOLD_DRAWS] = tf.constant(rows[FOLD_DRAWS].to_numpy())
    return raw


def read(feature: Feature, raw: Tensors, outputs: Tensors) -> Tensor:
    """Returns what a feature's first node takes. Ops see lists as one long vector of items."""
    first = feature.ops[0]
    pairs = zip(feature.inputs, _sources(feature, raw, outputs), strict=True)
    if isinstance(first, Pretrained):
        return first.combine([column.as_written_tensor(source) for column, source in pairs])
    if first.reads == "numbers":
        [(column, source)] = pairs
        return _numbers(_items(source, column), feature)
    values = [read_items(_items(source, column), column, first.reads) for column, source in pairs]
    return first.combine(values) if isinstance(first, Combining) else values[0]


def read_items(items: Tensor, column: RawColumn, form: Form) -> Tensor:
    """Cleans a vector of a column's values, and converts it to the form that an op reads."""
    cleaned = column.cleaned_tensor(items)
    if form == "raw":
        return column.type.narrowed(cleaned)
    return _converted(cleaned, column.type, form)


def run(
    nodes: Sequence[Node],
    values: Tensor,
    fitted: Fitted,
    raw: Tensors,
    extras: _Extras | None = None,
) -> Tensor:
    """Applies consecutive nodes of a feature's path, and adds their extra features to `extras`."""
    for node in nodes:
        rows = RowContext(keys_of(node, raw), raw.get(FOLD_DRAWS))
        values, *extra_values = node.op.outputs(input_of(node, values), rows, fitted[node.id])
        if extras is not None:
            extras.update(zip(node.op.extras, extra_values, strict=True))
    return values


def keys_of(node: Node, raw: Tensors) -> Tensor | None:
    """Returns the category that a node's key columns make in each row, if it has any."""
    parts = [read_items(raw[column.name], column, "text") for column in node.keys]
    return one_category(parts) if parts else None


def input_of(node: Node, values: Tensor) -> Tensor:
    """Converts the previous node's result to the form that this node's op reads."""
    return _converted(values, column_type(node.takes), node.op.reads) if node.converts else values


def _of_pretrained(feature: Feature, raw: Tensors, fitted: Fitted) -> dict[str, Tensor]:
    """Returns a feature of a pretrained tokenizer, and its extra features."""
    [node], prepared = feature.nodes, [raw[column.name] for column in feature.prepared]
    results = node.op.outputs(prepared or read(feature, raw, {}), RowContext(), fitted[node.id])
    return dict(zip([feature.name, *feature.extra_names], results, strict=True))


def _converted(values: Tensor, kind: ColumnType, form: Form) -> Tensor:
    if form == "numbers":
        return kind.as_numbers(values)
    return kind.as_text(values) if form == "text" else values


def _numbers(raw: Tensor, feature: Feature) -> Tensor:
    kind = feature.inputs[0].type
    if feature.reads_rounded:
        return kind.narrow.as_numbers(kind.narrowed(raw))
    return kind.as_exact_numbers(raw)


def _sources(feature: Feature, raw: Tensors, outputs: Tensors) -> list[Tensor]:
    return [
        (raw if isinstance(source, RawColumn) else outputs)[source.name]
        for source in feature.sources
    ]


def _items(raw: Tensor, column: RawColumn) -> Tensor:
    return tf.reshape(raw.values if column.is_ragged else raw, [-1]) if column.shape else raw


def _in_rows(items: Tensor, column: RawColumn, source: Tensor) -> Tensor:
    """Undoes `_items`."""
    if not column.shape:
        return items
    values = tf.reshape(items, [-1, *filter(None, column.shape), *items.shape[1:]])
    return source.with_values(values) if column.is_ragged else values


def _blocks(features: Sequence[Feature], withheld: Set[str]) -> list[list[Feature]]:
    """Groups the features that start with the same ops on a column of numbers.

    Features that depend on a withheld column get separate blocks, or the other features could not
    be computed at serving time. Each list gets a block too, as it has its own number of items.
    """
    blocks = defaultdict(list)
    for feature in features:
        column, nodes = feature.column, feature.block_nodes
        if column and nodes:
            ops = [repr(node.op.changed(**dict.fromkeys(FEATURE_OPTIONS))) for node in nodes]
            separation = feature.name if column.shape else column.lineage & withheld
            blocks[separation, _conversion_key(feature), *ops].append(feature)
    return list(blocks.values())


def _conversion_key(feature: Feature) -> object:
    """Returns a key that is equal for features whose raw tensors become numbers the same way."""
    return feature.inputs[0].type, feature.reads_rounded


def _run_block(
    features: Sequence[Feature], raw: Tensors, fitted: Fitted
) -> Iterator[tuple[str, tuple[Tensor, _Extras]]]:
    """Runs the first ops of some features at once. A row of the block is a feature or a channel."""
    first, columns = features[0], [feature.inputs[0] for feature in features]
    block = _numbers(tf.stack([_items(raw[column.name], column) for column in columns]), first)
    channels = first.nodes[0].channels
    if channels:
        block = tf.transpose(tf.reshape(block, [-1, channels]))
    extras: _Extras = {}
    for position, node in enumerate(first.block_nodes):
        row_fits = [fitted[feature.name, position] for feature in features]
        if channels:
            row_fits = [row_fits[0].channel(index) for index in range(channels)]
        block = input_of(node, block)
        if isinstance(node.op, FillNumbers):
            extras.update(zip(node.op.extras, node.op.flags(block), strict=True))
        assert isinstance(node.op, NumberOp)
        block = node.op.apply_to_block(block, row_fits)

    def by_feature(values: Tensor) -> list[Tensor]:
        return [tf.reshape(tf.transpose(values), [-1])] if channels else tf.unstack(values)

    extra_rows = {suffix: by_feature(values) for suffix, values in extras.items()}
    for index, (feature, values) in enumerate(zip(features, by_feature(block), strict=True)):
        yield feature.name, (values, {suffix: rows[index] for suffix, rows in extra_rows.items()})
