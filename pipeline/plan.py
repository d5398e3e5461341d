"""The plan: a config with no gaps, checked as a whole and bound to the graph's terms."""

import functools
import pickle
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields

import pyarrow as pa

from pipeline import parsing
from pipeline.config.input import Column
from pipeline.config.model import Config, Filter
from pipeline.config.split import DEFAULT_RATIOS
from pipeline.errors import ConfigError
from pipeline.parsing import raw
from transforms.columns import RawColumn
from transforms.features import Feature, bind, epoch_seconds, leaders
from transforms.ops.base import Op
from transforms.ops.keep import Keep
from transforms.ops.one_hot import MultiHot
from transforms.ops.vocabulary import Classes
from transforms.options import suggest


@dataclass(frozen=True)
class Plan:
    """What a job computes.

    Attributes:
        spellings: How to parse each column.
        label: The label, which is also one of `features` unless the user's function makes them.
    """

    config: Config
    spellings: dict[str, Column]
    columns: dict[str, RawColumn]
    features: tuple[Feature, ...]
    label: Feature | None

    @classmethod
    def of(cls, config: Config) -> "Plan":
        _check_columns(config)
        spellings = {name: one.under(config.input) for name, one in config.columns.items()}
        columns = {name: raw.raw_column(name, one) for name, one in spellings.items()}
        if config.preprocessing_fn:
            passed = {config.label.column: (Op(op="preprocessing_fn"),)} if config.label else {}
            features = {name: Feature(name, (columns[name],), ops) for name, ops in passed.items()}
        else:
            features = _bind_all(_chains(config, columns), columns)
        label = features[config.label.column] if config.label else None
        declared = () if config.preprocessing_fn else tuple(features.values())
        plan = cls(config, spellings, columns, declared, label)
        plan._check_rules()
        return plan

    def __reduce__(self) -> tuple[Callable[[bytes], "Plan"], tuple[bytes]]:
        """Beam copies the plan into every step, which for a wide table would take seconds."""
        return _unpacked, (self._packed,)

    @functools.cached_property
    def _packed(self) -> bytes:
        return zlib.compress(pickle.dumps([getattr(self, one.name) for one in fields(self)]))

    @functools.cached_property
    def inputs(self) -> list[RawColumn]:
        """The columns that the graph reads."""
        if self.config.preprocessing_fn:
            return list(self.columns.values())
        return list(
            {one.name: one for feature in self.features for one in feature.columns}.values()
        )

    @property
    def train(self) -> str:
        return self.config.split.train

    @property
    def expected_splits(self) -> list[str]:
        split = self.config.split
        names = [split.train, *split.shares, *(split.cuts or ()), *self.config.input.splits]
        return list(filter(None, dict.fromkeys(names)))

    @property
    def split_column(self) -> RawColumn | None:
        """The column that the method of splitting reads, and that no row may lack."""
        if (split := self.config.split).column:
            return self.columns[split.column]
        return self.label.column if self.label and split.method == "stratified" else None

    def values(self, column: str, spellings: Iterable[object]) -> pa.Array:
        """Returns values that the config gives for a column, as that column holds them."""
        kind = self.spellings[column].type
        texts = [str(one) for one in spellings]
        if kind == "timestamp":
            try:
                return pa.array(
                    [int(one) if one.isdigit() else epoch_seconds(one) for one in texts]
                )
            except ValueError as error:
                raise ConfigError(
                    f"{error}. Dates of {column!r} are like 2024-01-31 here."
                ) from None
        parsed = parsing.parse(pa.array(texts, pa.string()), Column(type=kind))
        if parsed.faulty.any():
            odd = texts[parsed.faulty.argmax()]
            raise ConfigError(f"{odd!r} is no value of the {kind} column {column!r}.")
        return parsed.values

    def _check_rules(self) -> None:
        split, column = self.config.split, self.split_column
        if split.method == "stratified" and (not column or "float" in column.type or column.shape):
            raise ConfigError("split: stratified needs a label or a `column` that holds classes.")
        if split.method == "time" and column and column.type == "string":
            raise ConfigError(f"split: the time column {column.name!r} is a string. Set its type.")
        if column and split.cuts:
            if len(self.values(column.name, split.cuts.values()).unique()) < len(split.cuts):
                raise ConfigError("split.cuts: two splits start at the same time.")
        for rule in self.config.filters:
            self.values(rule.column, _operands(rule))
            texts = {self.columns[name].type for name in (rule.column, rule.to) if name}
            if rule.measures_text and texts != {"string"}:
                raise ConfigError(f"filters: only a string has a length, unlike {rule.column!r}.")


@functools.lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> Plan:
    plan = Plan(*pickle.loads(zlib.decompress(packed)))
    vars(plan)["_packed"] = packed
    return plan


def with_defaults(config: Config) -> Config:
    """Writes down the defaults that must not change when the data does."""
    split = config.split
    if split.method == "column" or (config.input.is_split and not split.ratios):
        return config
    if not split.ratios and not split.cuts:
        shares = DEFAULT_RATIOS.items()
        ratios = {split.train if name == "train" else name: share for name, share in shares}
        split = split.model_copy(update={"ratios": ratios})
    if split.method == "hash" and not split.key:
        key = config.group.by if config.group else tuple(config.columns)
        split = split.model_copy(update={"key": key})
    return config.changed(split=split)


def _operands(rule: Filter) -> list[object]:
    bounds = [bound for bound in (rule.min, rule.max) if bound is not None]
    return [*bounds, *(rule.one_of or ()), *(rule.none_of or ())]


def _check_columns(config: Config) -> None:
    for name, column in config.columns.items():
        if column.type is None:
            raise ConfigError(
                f"columns.{name}: there is no sample to infer from, so give a `type`."
            )
    uses = {
        "filters": [name for rule in config.filters for name in (rule.column, rule.to) if name],
        "dedupe": config.dedupe if isinstance(config.dedupe, tuple) else (),
        "split.key": config.split.key or (),
        "split.column": [config.split.column] if config.split.column else (),
    }
    grouping = "group" if config.group else "windows"
    uses[grouping] = [*config.grouping_columns, *config.context_columns]
    if config.label and config.label.column not in (config.features or ()):
        uses["label"] = [config.label.column]
    for key, names in uses.items():
        for name in names:
            if name not in config.columns:
                raise ConfigError(
                    f"{key}: unknown column {name!r}. {suggest(name, config.columns)}"
                )
    for name in [*uses["filters"], *uses["split.column"], *config.grouping_columns]:
        if config.columns[name].row_shape or config.columns[name].type == "image":
            raise ConfigError(
                f"{name!r} holds lists or images, which cannot filter, split or group."
            )


def _chains(config: Config, columns: dict[str, RawColumn]) -> dict[str, tuple[Op, ...]]:
    chains = dict(config.features or {})
    if not (label := config.label):
        return chains
    if label.column in chains:
        if label.classes:
            raise ConfigError("label: `classes` cannot apply, since `features` gives it an op.")
    elif label.classes or columns[label.column].type == "string":
        chains[label.column] = (Classes(classes=label.classes),)
        if columns[label.column].is_ragged and not label.ordered:
            chains[label.column] += (MultiHot(op="multi_hot"),)
    else:
        chains[label.column] = (Keep(op="keep"),)
    return chains


def _bind_all(
    chains: dict[str, tuple[Op, ...]], columns: dict[str, RawColumn]
) -> dict[str, Feature]:
    features = {}
    for name in chains:
        try:
            features[name] = feature = bind(name, chains, columns)
            if taken := chains.keys() & feature.extra_names:
                raise ValueError(f"it adds a feature that would have the name of {min(taken)!r}")
        except ValueError as error:
            ending = "" if str(error)[-1] in ".?" else "."
            raise ConfigError(f"features.{name}: {error}{ending}") from None
    try:
        leaders(list(features.values()))
    except ValueError as error:
        raise ConfigError(f"features: {error}.") from None
    if not features:
        raise ConfigError("There is nothing to store. List `features`.")
    return features
