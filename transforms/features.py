"""A feature: a chain of ops, checked against the columns that it reads."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from transforms.columns import RawColumn
from transforms.fitting import Fitting
from transforms.ops.base import CATEGORIES, FEATURE_OPTIONS, Need, NumberOp, Op
from transforms.ops.buckets import Bucketize
from transforms.ops.calendar import Calendar
from transforms.ops.hashing import Cross
from transforms.ops.keep import Keep
from transforms.ops.one_hot import OneHot
from transforms.ops.tokens import LAYOUT_OPTIONS, Tokens
from transforms.ops.vocabulary import Vocabulary
from transforms.options import suggest

Fill = int | float | str | None
STATISTICS = ("mean", "median")


@dataclass(frozen=True)
class Feature:
    """One stored feature.

    Attributes:
        sources: The columns that it reads. A cross may also read other features, given by name.
        fill: A constant in the column's units, one of `STATISTICS`, or None to leave gaps.
        channels: The size of its column's last axis, if each index of that is fitted apart.
    """

    name: str
    sources: tuple[RawColumn | str, ...]
    ops: tuple[Op, ...]
    fill: Fill = None
    flag_missing: bool = False
    channels: int | None = None

    @property
    def columns(self) -> list[RawColumn]:
        return [source for source in self.sources if isinstance(source, RawColumn)]

    @property
    def column(self) -> RawColumn:
        return self.columns[0]

    @property
    def flag_name(self) -> str:
        return f"{self.name}_missing"

    @property
    def extra_names(self) -> list[str]:
        """The features that are stored beside this one."""
        extras = [f"{self.name}_{suffix}" for suffix in self.ops[-1].extras]
        return extras + [self.flag_name] * self.flag_missing

    @property
    def is_number(self) -> bool:
        """Whether the chain computes in float64, as opposed to categories or a kept tensor."""
        return _computes(self.ops[0])

    @property
    def gives_ids(self) -> bool:
        return self.ops[-1].gives == "ids"

    @property
    def prefix(self) -> tuple[NumberOp, ...]:
        """The ops that run before train is summarised and before gaps are filled."""
        numeric = (op for op in self.ops if isinstance(op, NumberOp))
        return tuple(itertools.takewhile(lambda op: op.gives == "float" and not op.needs, numeric))

    @property
    def needs(self) -> Need | None:
        """The one summary that serves both the fitted op and the fill."""
        needs: list[Need | None] = [op.needs for op in self.ops]
        if self.fill == "median":
            needs.insert(0, "quantiles")
        if self.fill == "mean" or self.is_number:
            needs.append("moments")
        return next(filter(None, needs), None)

    @property
    def selector(self) -> Vocabulary:
        """The op that chooses among counted tokens."""
        return next(op for op in self.ops if isinstance(op, Vocabulary))

    @property
    def shared_vocabulary(self) -> str | None:
        return self.ops[0].vocabulary if isinstance(self.ops[0], Tokens) else None

    def fit(self, fitting: Fitting) -> Fitting:
        """Fills in `fitting` with the values, assets and warnings of every op."""
        numbers = fitting.numbers
        if self.needs in ("moments", "quantiles") and not numbers.count:
            fitting.warn("has no values in train, so its statistics are 0.")
        if numbers.unusable:
            fitting.warn(
                f"has {numbers.unusable:,} train values that are infinite or that its ops are not"
                " defined for. They count as missing. `clip` keeps a number in log1p's range."
            )
        if self.fill in STATISTICS:
            median = numbers.quantiles([0.5])[0]
            fitting.values["fill"] = numbers.mean if self.fill == "mean" else median
        for op in self.ops:
            fitting.values.update(op.fit(fitting))
        return fitting


def bind(
    name: str, chains: Mapping[str, Sequence[Op]], columns: Mapping[str, RawColumn]
) -> Feature:
    """Returns the feature `name` of `chains`, or raises a ValueError that says what is wrong."""
    ops = list(chains[name])
    shared = _feature_options(ops)
    sources: list[RawColumn | str]
    if isinstance(ops[0], Cross):
        if "column" in shared:
            raise ValueError("cross takes `columns`, not `column`")
        sources = [_crossed(source, chains, columns) for source in ops[0].columns]
        kind = "string"
    else:
        sources = [column := _column(shared.get("column", name), columns)]
        kind = column.type
    if isinstance(ops[0], OneHot) and kind in CATEGORIES:
        ops.insert(0, ops[0].vocabulary())
    elif any(isinstance(op, OneHot) and (op.top_k or op.min_count > 1) for op in ops):
        raise ValueError("`top_k` and `min_count` belong on one_hot only where it stands alone")
    _check_chain(ops, kind)
    fill = _fill(shared.get("fill"), ops[0], kind)
    feature = Feature(name, tuple(sources), tuple(ops), fill, shared.get("flag_missing", False))
    _check_lists(feature)
    return _by_channel(feature) if shared.get("by_channel") else feature


def leaders(features: Sequence[Feature]) -> list[int]:
    """Returns for each feature the index of the first that has the same vocabulary."""
    firsts: dict[str | int, int] = {}
    found = [firsts.setdefault(one.shared_vocabulary or i, i) for i, one in enumerate(features)]
    own = {*FEATURE_OPTIONS, *LAYOUT_OPTIONS}
    for feature, leader in zip(features, found, strict=True):
        first = features[leader]
        if feature is not first:
            if feature.ops[0].model_dump(exclude=own) != first.ops[0].model_dump(exclude=own):
                raise ValueError(
                    f"{feature.name!r} and {first.name!r} share a vocabulary, so they may differ"
                    f" only in {', '.join(sorted(own))}"
                )
    return found


def _computes(op: Op) -> bool:
    return isinstance(op, NumberOp | Calendar)


def _feature_options(ops: Sequence[Op]) -> dict[str, Any]:
    shared: dict[str, Any] = {}
    for op in ops:
        for key, value in op.model_dump(
            include=set(FEATURE_OPTIONS), exclude_defaults=True
        ).items():
            if shared.setdefault(key, value) != value:
                raise ValueError(f"`{key}` applies to the whole chain. Give it once")
    return shared


def _column(name: str, columns: Mapping[str, RawColumn]) -> RawColumn:
    if name not in columns:
        raise ValueError(f"unknown column {name!r}. {suggest(name, columns)}")
    return columns[name]


def _crossed(
    name: str, chains: Mapping[str, Sequence[Op]], columns: Mapping[str, RawColumn]
) -> RawColumn | str:
    last = chains[name][-1] if name in chains else None
    if isinstance(last, Bucketize | Calendar) and last.gives == "ids":
        if any(column.shape for column in bind(name, chains, columns).columns):
            raise ValueError("cross does not take lists")
        return name
    if (column := _column(name, columns)).type not in CATEGORIES:
        raise ValueError(
            f"cannot cross the {column.type} column {name!r}. Cross a feature that bucketizes it"
        )
    return column


def _check_chain(ops: Sequence[Op], kind: str) -> None:
    if sum(bool(op.needs) for op in ops) > 1:
        raise ValueError("a chain holds at most one fitted op")
    if kind not in ops[0].takes:
        raise ValueError(
            f"{ops[0].op} takes {', '.join(ops[0].takes)}, and the column is {kind}."
            " Choose another op, or set the type under `columns`"
        )
    fitted = False
    for previous, op in itertools.pairwise(ops):
        if isinstance(previous, Tokens) or isinstance(op, Keep) or previous.gives not in op.takes:
            raise ValueError(f"{op.op} cannot follow {previous.op}")
        fitted = fitted or bool(previous.needs)
        if fitted and op.op == "log1p":
            raise ValueError("log1p is not defined for all scaled values. Put it before the scaler")


def _check_lists(feature: Feature) -> None:
    shapes = [column.shape for column in feature.columns if column.shape]
    for op in feature.ops:
        if shapes and op.on_lists == "never":
            raise ValueError(f"{op.op} does not take lists")
        if op.on_lists == "whole" and [len(shape) for shape in shapes] != [1]:
            raise ValueError(f"{op.op} takes a flat list. Give the column a `separator`")


def _by_channel(feature: Feature) -> Feature:
    if not (feature.is_number and (shape := feature.column.shape) and shape[-1]):
        raise ValueError("`by_channel` is for number ops, on a column whose `shape` ends in a size")
    return dataclasses.replace(feature, channels=shape[-1])


def _fill(fill: Fill, first: Op, kind: str) -> Fill:
    if fill is None:
        return "mean" if _computes(first) else None
    if kind == "image":
        raise ValueError("an image has no `fill`")
    kind = "float" if kind == "float64" else kind
    if fill in STATISTICS:
        if kind == "string" or not (_computes(first) or isinstance(first, Keep)):
            raise ValueError(f"categories have no {fill}. Give `fill` a constant")
        return fill
    if kind == "string":
        return str(fill)
    if isinstance(fill, str):
        if kind != "timestamp":
            raise ValueError(f"`fill` is mean, median or a number here, not {fill!r}")
        return epoch_seconds(fill)
    if kind != "float" and not _computes(first) and fill != int(fill):
        raise ValueError(f"`fill` must be a whole number for this {kind} column")
    return fill if kind == "float" or _computes(first) else int(fill)


def epoch_seconds(iso: str) -> int:
    """Reads an ISO 8601 date or time of a config. It is in UTC unless it names a zone."""
    moment = datetime.fromisoformat(iso)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
