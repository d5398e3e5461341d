"""Features as a DAG of ops, and the passes over train that fit them.

`age: [log1p, z_score, min_max]` is this path, with the implied ops in brackets:

    column age -> log1p -> (fill) -> z_score -> min_max -> (to_float32) -> feature age

A path starts at columns, or at the end of other features. A fitted op is summarised on what reaches
it, so `z_score` is fitted in phase 0 and `min_max`, which needs it, in phase 1.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from transforms.columns import TYPES
from transforms.columns.base import ColumnType
from transforms.columns.raw_column import RawColumn
from transforms.ops.base import Op
from transforms.ops.implied import FillNumbers
from transforms.ops.interfaces import (
    NumberOp,
    Pretrained,
    ReadsFiles,
    ReadsNumbers,
    Shareable,
    Supervised,
    is_partial,
)
from transforms.summaries.base import Summary

NodeId = tuple[str, int]
"""A feature's name, and a position in its path."""


def column_type(name: str) -> ColumnType:
    """Returns the type of the values between two ops. Ids are whole numbers."""
    return TYPES["int" if name == "ids" else name]


@dataclass(frozen=True)
class Node:
    """One op of one feature.

    Attributes:
        takes: The type of the values that reach it.
        converts: Whether those values must first be converted to the form that the op reads.
        is_implied: Whether the manifest leaves it out of the feature's ops.
        channels: The size of the column's last axis, if each index of that axis is fitted
            separately.
        keys: The op's `key_columns`.
        label: The label that the op is fitted on. Serving does not need it.
    """

    id: NodeId
    op: Op
    takes: str
    converts: bool = False
    is_implied: bool = False
    channels: int | None = None
    keys: tuple[RawColumn, ...] = ()
    label: "Feature | None" = None

    @property
    def is_supervised(self) -> bool:
        """Whether the op is fitted on a label."""
        return isinstance(self.op, Supervised)

    @property
    def reads_rows(self) -> bool:
        """Whether the op needs to know more of a row than the value that reaches it."""
        return bool(self.keys) or self.is_supervised

    @property
    def is_fill(self) -> bool:
        """Whether the op fills missing numbers. Later summaries must not see the filled values."""
        return isinstance(self.op, FillNumbers)

    @property
    def shared_name(self) -> str | None:
        """The name under which the op is fitted together with the ops of other features."""
        return self.op.shared_name if isinstance(self.op, Shareable) else None


@dataclass(frozen=True)
class Feature:
    """One stored feature.

    Attributes:
        sources: The columns and the other features that it reads.
        gives: The type that its last op gives.
        is_filled: Whether the config gives it a `fill`.
        aligned_with: The feature of words on whose tokens this feature's tags are stored.
    """

    name: str
    sources: tuple["RawColumn | Feature", ...]
    nodes: tuple[Node, ...]
    gives: str
    is_filled: bool = False
    aligned_with: str | None = None

    @property
    def ops(self) -> list[Op]:
        """Its ops, without the implied ones."""
        return [node.op for node in self.nodes if not node.is_implied]

    @property
    def pretrained(self) -> Pretrained | None:
        """The op on a pretrained tokenizer, which is then the feature's only op."""
        return next((op for op in self.ops if isinstance(op, Pretrained)), None)

    @property
    def makes_pieces(self) -> bool:
        """Whether the feature makes several records of a long text."""
        return bool(self.pretrained and self.pretrained.makes_pieces)

    @property
    def block_nodes(self) -> list[Node]:
        """The leading nodes that can run on a block of many features at once."""
        return list(itertools.takewhile(lambda node: isinstance(node.op, NumberOp), self.nodes))

    @property
    def inputs(self) -> list[RawColumn]:
        """The feature's sources as columns. A source that is a feature appears `as_column`."""
        return [
            source if isinstance(source, RawColumn) else source.as_column for source in self.sources
        ]

    @property
    def as_column(self) -> RawColumn:
        """This feature's stored values, as a column for another feature to read."""
        return RawColumn(self.name, column_type(self.gives), shape=self.inputs[0].shape)

    @property
    def upstream(self) -> list["Feature"]:
        """The features that this feature reads, directly or not, in dependency order."""
        direct = [source for source in self.sources if isinstance(source, Feature)]
        ordered = (feature for source in direct for feature in [*source.upstream, source])
        return list({feature.name: feature for feature in ordered}.values())

    @property
    def direct_columns(self) -> list[RawColumn]:
        """The columns among the feature's sources, followed by the key columns of its ops."""
        keys = [key for node in self.nodes for key in node.keys]
        return [source for source in self.sources if isinstance(source, RawColumn)] + keys

    @property
    def columns(self) -> list[RawColumn]:
        """The columns that it depends on, directly or through other features."""
        columns = (
            column for feature in [self, *self.upstream] for column in feature.direct_columns
        )
        return list({column.name: column for column in columns}.values())

    @property
    def prepared(self) -> list[RawColumn]:
        """The graph's inputs for this feature, if its op runs before the graph: lists of ids."""
        suffixes = self.pretrained.prepared_suffixes if self.pretrained else ()
        names = (f"{self.name}_{suffix}" for suffix in suffixes)
        return [RawColumn(name, TYPES["int"], shape=(None,)) for name in names]

    @property
    def graph_columns(self) -> list[RawColumn]:
        """The columns that the graph reads for this feature."""
        return self.prepared or self.direct_columns

    @property
    def column(self) -> RawColumn | None:
        """The column that it reads, if that is its only source."""
        source, *others = self.sources
        return source if isinstance(source, RawColumn) and not others else None

    @property
    def all_nodes(self) -> list[Node]:
        """The nodes of this feature and of all upstream features, in dependency order."""
        return [node for feature in [*self.upstream, self] for node in feature.nodes]

    @property
    def stores_gaps(self) -> bool:
        """Whether a missing value of its column reaches the records as it is."""
        return not self.is_filled and all(op.reads == "raw" for op in self.ops)

    def needs_all_digits(self, *, is_dense: bool) -> bool:
        """Whether rounding the source, as a record would, could change the feature's values."""
        first_run = itertools.takewhile(lambda op: op.reads == "numbers", self.ops)
        digits = {op.digits for op in first_run if isinstance(op, ReadsNumbers)}
        return "all" in digits or ("scaled" in digits and is_dense)

    @property
    def reads_rounded(self) -> bool:
        """Whether the feature reads its source rounded, as a record would hold it.

        It then rounds a wide raw tensor too. Otherwise its values would change whenever another
        feature needs the column wide.
        """
        column = self.inputs[0]
        is_derived = column.inputs != (column,)
        return not self.needs_all_digits(is_dense=column.is_dense or is_derived)

    @property
    def partial_nodes(self) -> tuple[Node, ...]:
        """The nodes before the fill, if one of their ops is undefined for some numbers."""
        before_fill = itertools.takewhile(lambda node: not node.is_fill, self.block_nodes)
        nodes = tuple(before_fill) if self.column else ()
        return nodes if any(is_partial(node.op) for node in nodes) else ()

    @property
    def extra_names(self) -> list[str]:
        """The names of the extra features that are stored beside this feature."""
        return [self.extra_name(suffix) for node in self.nodes for suffix in node.op.extras]

    def extra_name(self, suffix: str) -> str:
        """Returns the name of one of its ops' `extras`."""
        return suffix if "/" in suffix else f"{self.name}_{suffix}"


@dataclass(frozen=True)
class Analyzer:
    """One summary of train, and the nodes that are fitted on it.

    Attributes:
        inputs: The nodes whose input it summarises. Only a shared vocabulary has several.
        phase: The pass over train that computes it.
    """

    summary: Summary
    inputs: list[Node]
    fits: list[Node]
    phase: int


class Dag:
    """All features of a job, in the config's order."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = {feature.name: feature for feature in features}

    @functools.cached_property
    def in_order(self) -> list[Feature]:
        """The features, in dependency order."""
        ordered = (feature for last in self.features.values() for feature in [*last.upstream, last])
        return list({feature.name: feature for feature in ordered}.values())

    @property
    def nodes(self) -> Iterator[Node]:
        """Every node, in dependency order."""
        return (node for feature in self.in_order for node in feature.nodes)

    @functools.cached_property
    def columns(self) -> list[RawColumn]:
        """The columns that the graph reads for any feature."""
        columns = (column for feature in self.features.values() for column in feature.graph_columns)
        return list({column.name: column for column in columns}.values())

    @functools.cached_property
    def prepared(self) -> list[Feature]:
        """The features whose op runs before the graph."""
        return [feature for feature in self.features.values() if feature.prepared]

    @property
    def tagged(self) -> list[tuple[RawColumn, RawColumn]]:
        """Each column of tags that is aligned, with the column of its words."""
        return [
            (feature.inputs[0], self.features[feature.aligned_with].inputs[0])
            for feature in self.features.values()
            if feature.aligned_with
        ]

    @property
    def files(self) -> list[str]:
        """The paths that the ops' options name."""
        ops = (node.op for node in self.nodes if isinstance(node.op, ReadsFiles))
        return sorted({path for op in ops for path in op.files})

    @functools.cached_property
    def supervised(self) -> list[Feature]:
        """The features that depend on a supervised op, in order."""
        return [
            feature
            for feature in self.in_order
            if any(node.is_supervised for node in feature.all_nodes)
        ]

    @functools.cached_property
    def read_by_ops(self) -> set[NodeId]:
        """The nodes whose results are read by another op that the config names."""
        node_ids: set[NodeId] = set()
        for feature in self.in_order:
            last = max(node.id for node in feature.nodes if not node.is_implied)
            node_ids.update(node.id for node in feature.nodes[: last[1]])
            node_ids.update(node.id for source in feature.upstream for node in source.nodes)
        return node_ids

    def feature_of(self, node: Node) -> Feature:
        """Returns the feature whose path a node is on."""
        return self.features[node.id[0]]

    def previous(self, node: Node) -> Node | None:
        """Returns the node whose result a node reads, or None if the node reads columns."""
        feature, position = self.feature_of(node), node.id[1]
        if position:
            return feature.nodes[position - 1]
        source = feature.sources[0]
        return source.nodes[-1] if isinstance(source, Feature) else None

    def summarised_path(self, node: Node) -> tuple[Node, ...]:
        """Returns the earlier nodes of a node's feature that are run to compute its summary.

        Statistics of numbers skip missing values, so the last fill is left out. That also lets a
        scaler share its pass over train with the fill's mean.
        """
        before = self.feature_of(node).nodes[: node.id[1]]
        fills = [earlier for earlier in before if earlier.is_fill]
        if node.op.reads != "numbers" or node.is_fill or not fills:
            return before
        return tuple(earlier for earlier in before if earlier is not fills[-1])

    def sharing(self, node: Node) -> list[Node]:
        """Returns the nodes that are fitted together with a node, including the node itself."""
        return self._shared[node.shared_name] if node.shared_name else [node]

    def prerequisites(self, node: Node) -> list[Node]:
        """Returns every node that is run to take a node's summary."""
        needed: list[Node] = []
        for member in self.sharing(node):
            needed += self.summarised_path(member)
            for source in self.feature_of(member).upstream:
                needed += source.nodes
            needed += member.label.all_nodes if member.label else []
        return needed

    @functools.cached_property
    def analyzers(self) -> list[Analyzer]:
        """The summaries that fitting computes. Equal summaries of the same values share one."""
        by_key: dict[object, Analyzer] = {}
        for node in self.nodes:
            if node.op.summary is None:
                continue
            path = tuple(step.id for step in self.summarised_path(node))
            key = node.shared_name or (node.id[0], path, node.op.summary)
            if key not in by_key:
                by_key[key] = Analyzer(node.op.summary, self.sharing(node), [], self._phase(node))
            by_key[key].fits.append(node)
        return list(by_key.values())

    @property
    def phases(self) -> int:
        """How many passes over train fitting takes."""
        return max((analyzer.phase + 1 for analyzer in self.analyzers), default=0)

    @functools.cached_property
    def _shared(self) -> dict[str, list[Node]]:
        by_name: dict[str, list[Node]] = {}
        for node in self.nodes:
            if node.shared_name:
                by_name.setdefault(node.shared_name, []).append(node)
        return by_name

    def _phase(self, node: Node) -> int:
        """Returns the first phase in which all of a node's prerequisites are fitted."""
        fitted = [needed for needed in self.prerequisites(node) if needed.op.summary]
        return max((self._phase(needed) + 1 for needed in fitted), default=0)
