"""Binds the config's chains of ops to the columns and features that they read."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from transforms.columns import TYPES
from transforms.columns.raw_column import RawColumn
from transforms.columns.zones import SEVERAL, UTC
from transforms.features import paths
from transforms.features.dag import Dag, Feature, Node, column_type
from transforms.ops.base import CATEGORIES, FEATURE_OPTIONS, NUMBERS, Op
from transforms.ops.implied import STATISTICS
from transforms.ops.interfaces import (
    Pretrained,
    ReadsClock,
    Shareable,
    Supervised,
    context_columns_of,
    key_columns_of,
    sources_of,
)
from transforms.options import suggest

Chains = Mapping[str, Sequence[Op]]


class BindError(Exception):
    """A chain cannot work. The message starts with its key in the config."""


def bind(
    chains: Chains, columns: Mapping[str, RawColumn], labels: Sequence[str] | None = None
) -> Dag:
    """Returns the DAG of some features, or raises a `BindError`.

    Args:
        labels: The names of the features that are labels. None means that the ops are fitted
            already.
    """
    binder = _Binder(chains, columns, labels)
    dag = Dag([binder.feature(name) for name in chains])
    for node in dag.nodes:
        _check_sharing(node, dag.sharing(node)[0])
    return dag


def source_names(name: str, chain: Sequence[Op]) -> tuple[str, ...]:
    """Returns the columns or features that a chain reads."""
    own = sources_of(chain[0]) or (next((op.column for op in chain if op.column), name),)
    return *context_columns_of(chain[0]), *own


class _Binder:
    """Binds each feature once, after the features that it reads."""

    def __init__(
        self, chains: Chains, columns: Mapping[str, RawColumn], labels: Sequence[str] | None
    ) -> None:
        self._chains, self._columns, self._labels = chains, columns, labels
        self._bound: dict[str, Feature] = {}
        self._in_progress: list[str] = []
        self._aligners: dict[str, list[str]] = {}
        for name, chain in chains.items():
            for tags in chain[0].aligned if isinstance(chain[0], Pretrained) else ():
                self._aligners.setdefault(tags, []).append(name)

    def feature(self, name: str) -> Feature:
        if name in self._in_progress:
            circle = " reads ".join(map(repr, [*self._in_progress, name]))
            raise BindError(f"features.{name}: it reads itself: {circle}.")
        if name not in self._bound:
            self._in_progress.append(name)
            try:
                self._bound[name] = self._bind(name)
            except ValueError as error:
                ending = "" if str(error)[-1] in ".?" else "."
                raise BindError(f"features.{name}: {error}{ending}") from None
            self._in_progress.pop()
        return self._bound[name]

    def _bind(self, name: str) -> Feature:
        chain = self._chains[name]
        first, options = chain[0], _feature_options(chain)
        if sources_of(first):
            if "column" in options:
                raise ValueError(f"{first.op} takes `columns`, not `column`")
            sources = [self._combined_source(source, first) for source in sources_of(first)]
            taken = "string"
        else:
            sources = [self._source(options.get("column", name), name)]
            taken = _type_of(sources[0])
        zone = _zone_of(sources[0])
        sources[:0] = (self._combined_source(column, first) for column in context_columns_of(first))
        steps, gives = paths.typed([_on_clock(op, zone) for op in chain], taken)
        if isinstance(fill := options.get("fill"), str) and fill not in STATISTICS:
            options["fill"] = column_type(taken).constant(fill, zone)
        nodes = tuple(map(self._with_keys_and_label, paths.nodes_of(name, steps, gives, options)))
        feature = Feature(
            name, tuple(sources), nodes, gives, "fill" in options, self._aligner_of(name)
        )
        _check_lists(feature)
        self._check_pretrained(feature)
        _check_tags(feature)
        if clashing := self._chains.keys() & feature.extra_names:
            raise ValueError(f"it adds a feature that would have the name of {min(clashing)!r}")
        return _by_channel(feature) if options.get("by_channel") else feature

    def _aligner_of(self, name: str) -> str | None:
        """Returns the feature on whose tokens a feature's tags are stored, if there is one."""
        names = self._aligners.get(name, [])
        if len(names) > 1:
            raise ValueError(f"both {names[0]!r} and {names[1]!r} align it. Derive a copy for one")
        return names[0] if names else None

    def _check_pretrained(self, feature: Feature) -> None:
        reads_columns = all(isinstance(source, RawColumn) for source in feature.sources)
        if feature.pretrained and (len(feature.ops) > 1 or not reads_columns):
            raise ValueError(
                "a pretrained tokenizer reads columns, and follows no op. `derive` can change a"
                " text first"
            )
        aligned = feature.pretrained.aligned if feature.pretrained else ()
        if self._labels is not None and (unstored := set(aligned) - self._chains.keys()):
            raise ValueError(f"it aligns {min(unstored)!r}, so list that column under `label`")
        for column in feature.prepared:
            if column.name in self._columns:
                raise ValueError(
                    f"the graph would take it as {column.name!r}, which is a column's name. Give"
                    " the feature another name, and a `column`"
                )

    def _with_keys_and_label(self, node: Node) -> Node:
        op, label = node.op, None
        if isinstance(op, Supervised) and self._labels is not None:
            label = self.feature(op.chosen_label(self._labels))
            if label.gives not in (*NUMBERS, "ids") or label.inputs[0].shape:
                raise ValueError(
                    f"{op.op} needs a label that is one number or one class, and {label.name!r} is"
                    " not"
                )
        return dataclasses.replace(
            node, keys=tuple(map(self._key, key_columns_of(op))), label=label
        )

    def _key(self, name: str) -> RawColumn:
        if name not in self._columns:
            raise ValueError(f"unknown column {name!r}. {suggest(name, self._columns)}")
        column = self._columns[name]
        if column.shape or column.type.name not in CATEGORIES:
            raise ValueError(
                f"{name!r} cannot be a key, which is one string, whole number or boolean in each"
                " row. `derive` can make one of it"
            )
        return column

    def _source(self, name: str, reader: str) -> RawColumn | Feature:
        """Returns the column with this name, or else the feature with this name."""
        if name in self._columns:
            return self._columns[name]
        features = [feature_name for feature_name in self._chains if feature_name != reader]
        if name not in features:
            known = [*self._columns, *features]
            raise ValueError(f"unknown column {name!r}. {suggest(name, known)}")
        source = self.feature(name)
        if source.gives not in (*TYPES, "ids"):
            raise ValueError(f"no op can follow {source.ops[-1].op}, with which {name!r} ends")
        return source

    def _combined_source(self, name: str, op: Op) -> RawColumn | Feature:
        """Returns one source of a `Combining` op.

        A feature that puts numbers into buckets takes precedence over the column of the same name.
        """
        source = self._source(name, self._in_progress[-1])
        if name in self._chains and self._chains[name][-1].reads == "numbers":
            if self.feature(name).gives == "ids":
                source = self.feature(name)
        if _type_of(source) not in op.takes:
            raise ValueError(
                f"cannot {op.op} the {_type_of(source)} column {name!r}."
                f" {op.op.capitalize()} a feature that bucketizes it"
            )
        return source


def _type_of(source: RawColumn | Feature) -> str:
    return source.type.name if isinstance(source, RawColumn) else source.gives


def _zone_of(source: RawColumn | Feature) -> str | None:
    return source.zone if isinstance(source, RawColumn) else _zone_of(source.sources[0])


def _on_clock(op: Op, zone: str | None) -> Op:
    """Gives a `ReadsClock` op the zone of its column, unless the op names a zone itself."""
    lacks_zone = isinstance(op, ReadsClock) and "zone" not in op.model_dump(exclude_none=True)
    if not lacks_zone or zone in (None, UTC):
        return op
    if zone == SEVERAL:
        raise ValueError(f"its times come from columns of {SEVERAL}. Give {op.op} a `zone`")
    return op.changed(zone=zone)


def _feature_options(chain: Sequence[Op]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for op in chain:
        op_options = op.model_dump(include=set(FEATURE_OPTIONS), exclude_defaults=True)
        for key, value in op_options.items():
            if options.setdefault(key, value) != value:
                raise ValueError(f"`{key}` applies to the whole chain. Give it once")
    return options


def _check_lists(feature: Feature) -> None:
    shapes = [column.shape for column in feature.inputs if column.shape]
    for op in feature.ops:
        if shapes and op.on_lists == "never":
            raise ValueError(f"{op.op} does not take lists")
        if op.on_lists == "whole" and [len(shape) for shape in shapes] != [1]:
            raise ValueError(f"{op.op} takes a flat list. Give the column a `separator`")


def _check_tags(feature: Feature) -> None:
    is_list = feature.column and feature.column.shape == (None,)
    keeps_items = all(op.on_lists == "items" for op in feature.ops)
    is_tags = (
        is_list and keeps_items and feature.gives in ("ids", "int") and not feature.extra_names
    )
    if feature.aligned_with and not is_tags:
        raise ValueError(
            f"{feature.aligned_with!r} aligns it, so it must be a list with a class for each word"
        )


def _by_channel(feature: Feature) -> Feature:
    """Marks the feature's `block_nodes` to be fitted separately for each channel.

    Channels are the rows of a block, so they exist only as long as the ops work on blocks.
    """
    shape = feature.inputs[0].shape
    on_blocks = feature.block_nodes
    rest = feature.nodes[len(on_blocks) :]
    has_channels = feature.column and on_blocks and shape and shape[-1]
    if not has_channels or any(node.op.summary for node in rest):
        raise ValueError("`by_channel` is for number ops, on a column whose `shape` ends in a size")
    per_channel = [dataclasses.replace(node, channels=shape[-1]) for node in on_blocks]
    return dataclasses.replace(feature, nodes=(*per_channel, *rest))


def _check_sharing(node: Node, first: Node) -> None:
    if node is first or not isinstance(node.op, Shareable):
        return
    unshared = set(node.op.unshared_options)
    if node.op.model_dump(exclude=unshared) != first.op.model_dump(exclude=unshared):
        raise BindError(
            f"features: {node.id[0]!r} and {first.id[0]!r} share a vocabulary, so they may differ"
            f" only in {', '.join(sorted(unshared))}."
        )
